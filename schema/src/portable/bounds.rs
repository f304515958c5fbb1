//! Adds a parameter's bounds to the schema of its type, in every branch that they apply to.

use std::cmp::Ordering;

use serde_json::{Number, Value};

use super::definitions;
use crate::keywords::{self, Object};

/// A limit on a number.
#[derive(Clone, Copy, Debug)]
pub enum Bound {
    /// A whole number.
    Int(i128),
    /// Any other.
    Float(f64),
}

/// One option of `#[arg]` or of schemars, and the keyword that it becomes for each type that it fits.
pub(crate) struct BoundOption {
    option: &'static str,
    fits: &'static str,
    keywords: &'static [(&'static str, &'static str)],
}

pub(crate) const MIN: BoundOption = BoundOption {
    option: "min",
    fits: "a number",
    keywords: &[("integer", "minimum"), ("number", "minimum")],
};
pub(crate) const MAX: BoundOption = BoundOption {
    option: "max",
    fits: "a number",
    keywords: &[("integer", "maximum"), ("number", "maximum")],
};
pub(crate) const MIN_LEN: BoundOption = BoundOption {
    option: "min_len",
    fits: "a string, a list or a map",
    keywords: &[
        ("string", "minLength"),
        ("array", "minItems"),
        ("object", "minProperties"),
    ],
};
pub(crate) const MAX_LEN: BoundOption = BoundOption {
    option: "max_len",
    fits: "a string, a list or a map",
    keywords: &[
        ("string", "maxLength"),
        ("array", "maxItems"),
        ("object", "maxProperties"),
    ],
};
pub(crate) const PATTERN: BoundOption = BoundOption {
    option: "pattern",
    fits: "a string",
    keywords: &[("string", "pattern")],
};

pub(crate) fn impose(
    schema: &mut Object,
    limit: &BoundOption,
    value: &Value,
    definitions: Option<&Value>,
) -> Result<(), String> {
    let BoundOption { option, fits, .. } = limit;
    let mut escapes = None;
    if !apply(schema, limit, value, definitions, &mut escapes)? {
        return Err(format!("`{option}` needs {fits}, which its type is not"));
    }
    match escapes {
        Some(form) => Err(format!(
            "its type also takes a JSON {form}, which would escape `{option}`; put the bound on the variant that it is for"
        )),
        None => Ok(()),
    }
}

/// Marks a schema whose numeric bounds must also hold for a number in a string. A type such as a
/// decimal takes both, and JSON Schema's bounds do not apply to strings.
pub(super) fn extend_to_text(schema: &mut Object) {
    let takes = |kind| keywords::has_type(schema, kind);
    let bounds = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"];
    if takes("string")
        && (takes("number") || takes("integer"))
        && keywords::choices(schema).is_none()
        && bounds.iter().any(|bound| schema.contains_key(*bound))
    {
        schema.insert(keywords::QUOTED_NUMBER.to_owned(), true.into());
    }
}

pub(crate) fn number(bound: Bound) -> Result<Value, String> {
    match bound {
        Bound::Int(int) => {
            Number::from_i128(int).ok_or_else(|| format!("the bound {int} needs more than 64 bits"))
        }
        Bound::Float(float) => {
            Number::from_f64(float).ok_or_else(|| format!("the bound {float} is not finite"))
        }
    }
    .map(Value::Number)
}

/// Returns whether the option applies to the schema or to one of its branches. `escapes` is set to
/// a JSON type that the schema allows and the option does not constrain.
fn apply(
    schema: &mut Object,
    limit: &BoundOption,
    value: &Value,
    mut definitions: Option<&Value>,
    escapes: &mut Option<String>,
) -> Result<bool, String> {
    // The bound is for this use of a recursive type, not for the levels below it.
    if let Some(name) = definitions::target(schema)
        && let Some(body) = definitions.take().and_then(|all| all.get(name))
    {
        schema.shift_remove("$ref");
        keywords::merge(schema, keywords::into_object(body.clone()));
    }
    let mut applied = false;
    for (kind, keyword) in limit.keywords {
        if keywords::has_type(schema, kind) {
            set(schema, keyword, value)
                .map_err(|why| format!("`{} = {value}` {why}", limit.option))?;
            applied = true;
        }
    }
    extend_to_text(schema);
    let is_bound = |kind: &str| {
        limit.keywords.iter().any(|(own, _)| *own == kind)
            || matches!(kind, "null" | "boolean")
            || (kind == "string" && applied && schema.contains_key(keywords::QUOTED_NUMBER))
    };
    // A few listed values, such as "unlimited", are the type's own exceptions.
    if keywords::choices(schema).is_none() && keywords::union_of(schema).is_none() {
        let kind = match schema.get("type") {
            Some(_) => keywords::types(schema).find(|kind| !is_bound(kind)),
            None => Some("value of any type"),
        };
        *escapes = escapes.take().or(kind.map(str::to_owned));
    }
    for keyword in keywords::UNIONS {
        let branches = schema.get_mut(keyword).and_then(Value::as_array_mut);
        let branches = branches.into_iter().flatten();
        for branch in branches.filter_map(Value::as_object_mut) {
            applied |= apply(branch, limit, value, definitions, escapes)?;
        }
    }
    Ok(applied)
}

fn set(schema: &mut Object, keyword: &str, value: &Value) -> Result<(), String> {
    let Value::Number(bound) = value else {
        let rule = Object::from_iter([(keyword.to_owned(), value.clone())]);
        keywords::merge(schema, rule);
        return Ok(());
    };
    let measure = &keyword["min".len()..];
    for (end, beyond, word) in [
        ("min", Ordering::Less, "least"),
        ("max", Ordering::Greater, "most"),
    ] {
        if let Some(Value::Number(limit)) = schema.get(&format!("{end}{measure}"))
            && keywords::compare(bound, limit) == beyond
        {
            return Err(format!("is out of range: it must be at {word} {limit}"));
        }
    }
    schema.insert(keyword.to_owned(), value.clone());
    Ok(())
}

/// Each format, and the attribute that sets it.
const FORMATS: [(&str, &str); 5] = [
    ("email", "email"),
    ("uri", "url"),
    ("ip", "ip"),
    ("ipv4", "ipv4"),
    ("ipv6", "ipv6"),
];

/// Finds `#[schemars(email)]` and its like on a field that takes more than strings, where a `format`
/// refuses nothing. It checks what schemars has generated, before that is normalised.
///
/// These are the only validation attributes that schemars writes whatever the field's type is. It
/// drops the others from a type that they do not fit, and leaves no trace of them.
pub(super) fn check_formats(root: &Value, definitions: &Object) -> Result<(), String> {
    check_format(root, "", definitions)?;
    let mut named = definitions.iter();
    named.try_for_each(|(name, body)| check_format(body, name, definitions))
}

/// `name` is that of the nearest field or type around the schema.
fn check_format(schema: &Value, name: &str, definitions: &Object) -> Result<(), String> {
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
        let limit = BoundOption {
            option: attribute,
            fits: "a string",
            keywords: &[("string", "format")],
        };
        let definitions = Value::from(definitions.clone());
        let imposed = impose(
            &mut schema.clone(),
            &limit,
            &format.into(),
            Some(&definitions),
        );
        imposed.map_err(|why| {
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
            outcome = check_format(child, field.map_or(name, |(field, _)| field), definitions);
        }
    });
    outcome
}
