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

/// An attribute of schemars that sets a string's `format`.
pub(super) const fn format_option(attribute: &'static str) -> BoundOption {
    BoundOption {
        option: attribute,
        fits: "a string",
        keywords: &[("string", "format")],
    }
}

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
    let takes = |kind| keywords::types(schema).any(|name| name == kind);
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
    definitions: Option<&Value>,
    escapes: &mut Option<String>,
) -> Result<bool, String> {
    let mut definitions = definitions;
    // The bound is for this use of a recursive type, not for the levels below it.
    if let Some(name) = definitions::target(schema)
        && let Some(body) = definitions.take().and_then(|all| all.get(name))
    {
        schema.shift_remove("$ref");
        keywords::merge(schema, keywords::into_object(body.clone()));
    }
    let mut applied = false;
    for (kind, keyword) in limit.keywords {
        if keywords::types(schema).any(|name| name == *kind) {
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
        for branch in branches
            .into_iter()
            .flatten()
            .filter_map(Value::as_object_mut)
        {
            applied |= apply(branch, limit, value, definitions, escapes)?;
        }
    }
    Ok(applied)
}

fn set(schema: &mut Object, keyword: &str, value: &Value) -> Result<(), String> {
    let Value::Number(bound) = value else {
        keywords::merge(
            schema,
            Object::from_iter([(keyword.to_owned(), value.clone())]),
        );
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
