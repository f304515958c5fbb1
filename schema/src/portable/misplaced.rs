//! Finds `#[schemars(email)]` and its like on a field that takes more than strings, where a
//! `format` refuses nothing.
//!
//! These are the only validation attributes that schemars writes whatever the field's type is. It
//! drops the others from a type that they do not fit, and leaves no trace of them.

use serde_json::Value;

use super::bounds;
use crate::keywords::{self, Object};

/// Each format, and the attribute that sets it.
const FORMATS: [(&str, &str); 5] = [
    ("email", "email"),
    ("uri", "url"),
    ("ip", "ip"),
    ("ipv4", "ipv4"),
    ("ipv6", "ipv6"),
];

/// Checks what schemars has generated, before it is normalised.
pub(super) fn check_formats(root: &Value, definitions: &Object) -> Result<(), String> {
    check(root, "", definitions)?;
    let mut named = definitions.iter();
    named.try_for_each(|(name, body)| check(body, name, definitions))
}

/// `name` is that of the nearest field or type around the schema.
fn check(schema: &Value, name: &str, definitions: &Object) -> Result<(), String> {
    let Value::Object(schema) = schema else {
        return Ok(());
    };
    let format = keywords::text(schema, "format");
    // A hand-written `JsonSchema` may give a format and leave the rest to its type.
    let has_forms = || {
        let mut form_keywords = ["type", "anyOf", "oneOf", "$ref"].into_iter();
        form_keywords.any(|keyword| schema.contains_key(keyword))
    };
    if let Some((format, attribute)) = FORMATS.into_iter().find(|(own, _)| Some(*own) == format)
        && has_forms()
    {
        let limit = bounds::format_option(attribute);
        let definitions = Value::from(definitions.clone());
        bounds::impose(
            &mut schema.clone(),
            &limit,
            &format.into(),
            Some(&definitions),
        )
        .map_err(|why| {
            format!(
                "`{name}`: {why}. For the items of a list, write `#[schemars(inner({attribute}))]`"
            )
        })?;
    }
    let mut fields = keywords::properties(schema);
    let mut outcome = Ok(());
    keywords::each_child(schema, &mut |keyword, child| {
        let field = (keyword == "properties").then(|| fields.next()).flatten();
        if outcome.is_ok() {
            outcome = check(child, field.map_or(name, |(field, _)| field), definitions);
        }
    });
    outcome
}
