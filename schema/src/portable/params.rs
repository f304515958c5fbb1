//! The input schema of a function, from its parameters and their `#[arg(...)]`.

use std::cmp::Ordering;

use schemars::SchemaGenerator;
use serde_json::{Number, Value};

use super::{
    definitions,
    normalise::{self, SchemaFn},
    publish::publish,
};
use crate::{
    formats::Direction,
    keywords::{self, Object},
    shape::{ROOT, Shape},
};

/// One parameter of a function, which becomes one key of its input.
#[derive(Clone, Debug)]
pub struct Param {
    /// The key.
    pub name: &'static str,
    /// May be empty.
    pub description: &'static str,
    /// Its type.
    pub schema: SchemaFn,
    /// Whether its type takes a missing value.
    pub is_optional: bool,
    /// What stands in for a missing value.
    pub default: Option<Value>,
    /// The least number.
    pub min: Option<Bound>,
    /// The greatest number.
    pub max: Option<Bound>,
    /// The fewest characters of a string, items of a list, or entries of a map.
    pub min_len: Option<u64>,
    /// The most characters, items or entries.
    pub max_len: Option<u64>,
    /// What a string must match.
    pub pattern: Option<&'static str>,
    /// An `x-` keyword to publish with it, and that keyword's value.
    pub annotation: Option<(&'static str, Value)>,
}

/// A limit on a number.
#[derive(Clone, Copy, Debug)]
pub enum Bound {
    /// A whole number.
    Int(i128),
    /// Any other.
    Float(f64),
}

/// `Err` names each option that does not fit its parameter.
pub(crate) fn of_params(params: &[Param]) -> Result<Object, String> {
    let mut root = normalise::normal_form(Direction::Input, &|generator| object(params, generator));
    if params.is_empty() {
        // Some clients add keys of their own to a call that has none.
        root.shift_remove("additionalProperties");
    }
    let definitions = root.get("$defs").cloned();
    let mut problems = Vec::new();
    for param in params {
        let Value::Object(schema) = &mut root["properties"][param.name] else {
            continue;
        };
        let outcome = apply_bounds(schema, param, definitions.as_ref())
            .and_then(|()| check_default(schema, definitions.as_ref()));
        if let Some((keyword, held)) = &param.annotation {
            schema.insert((*keyword).to_owned(), held.clone());
        }
        if let Err(problem) = outcome {
            problems.push(format!("argument `{}`: {problem}", param.name));
        }
    }
    if problems.is_empty() {
        Ok(root)
    } else {
        Err(problems.join("; "))
    }
}

fn object(params: &[Param], generator: &mut SchemaGenerator) -> Value {
    let mut properties = Object::with_capacity(params.len());
    let mut required = Vec::new();
    for param in params {
        let mut schema = keywords::into_object((param.schema)(generator).to_value());
        if !param.description.is_empty() {
            schema.insert("description".to_owned(), param.description.into());
        }
        if let Some(default) = &param.default {
            schema.insert("default".to_owned(), default.clone());
        } else if !param.is_optional {
            required.push(param.name);
        }
        properties.insert(param.name.to_owned(), schema.into());
    }
    let mut object = Object::with_capacity(4);
    object.insert("type".to_owned(), "object".into());
    object.insert("properties".to_owned(), properties.into());
    if !required.is_empty() {
        object.insert("required".to_owned(), required.into());
    }
    object.into()
}

/// One option of `#[arg]`, and the keyword that it becomes for each type that it fits.
struct Limit {
    option: &'static str,
    fits: &'static str,
    keywords: &'static [(&'static str, &'static str)],
}

const MIN: Limit = Limit {
    option: "min",
    fits: "a number",
    keywords: &[("integer", "minimum"), ("number", "minimum")],
};
const MAX: Limit = Limit {
    option: "max",
    fits: "a number",
    keywords: &[("integer", "maximum"), ("number", "maximum")],
};
const MIN_LEN: Limit = Limit {
    option: "min_len",
    fits: "a string, a list or a map",
    keywords: &[
        ("string", "minLength"),
        ("array", "minItems"),
        ("object", "minProperties"),
    ],
};
const MAX_LEN: Limit = Limit {
    option: "max_len",
    fits: "a string, a list or a map",
    keywords: &[
        ("string", "maxLength"),
        ("array", "maxItems"),
        ("object", "maxProperties"),
    ],
};
const PATTERN: Limit = Limit {
    option: "pattern",
    fits: "a string",
    keywords: &[("string", "pattern")],
};

fn apply_bounds(
    schema: &mut Object,
    param: &Param,
    definitions: Option<&Value>,
) -> Result<(), String> {
    let limits = [
        (MIN, param.min.map(number).transpose()?),
        (MAX, param.max.map(number).transpose()?),
        (MIN_LEN, param.min_len.map(Value::from)),
        (MAX_LEN, param.max_len.map(Value::from)),
        (PATTERN, param.pattern.map(Value::from)),
    ];
    for (limit, value) in limits {
        if let Some(value) = value
            && !apply(schema, &limit, &value, definitions)?
        {
            let Limit { option, fits, .. } = limit;
            return Err(format!("`{option}` needs {fits}, which its type is not"));
        }
    }
    Ok(())
}

fn number(bound: Bound) -> Result<Value, String> {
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

/// Returns whether the limit fits the schema, or one of its branches.
fn apply(
    schema: &mut Object,
    limit: &Limit,
    value: &Value,
    definitions: Option<&Value>,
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
    for keyword in keywords::UNIONS {
        let branches = schema.get_mut(keyword).and_then(Value::as_array_mut);
        for branch in branches
            .into_iter()
            .flatten()
            .filter_map(Value::as_object_mut)
        {
            applied |= apply(branch, limit, value, definitions)?;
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

fn check_default(schema: &Object, definitions: Option<&Value>) -> Result<(), String> {
    let Some(default) = schema.get("default") else {
        return Ok(());
    };
    let mut alone = Value::from(schema.clone());
    if let Some(definitions) = definitions {
        alone["$defs"] = definitions.clone();
    }
    if Shape::new(alone)?.accepts(ROOT, default) {
        return Ok(());
    }
    let mut rules = schema.clone();
    publish(&mut rules, Direction::Input);
    rules.retain(|keyword, _| !keywords::is_annotation(keyword));
    let rules = Value::from(rules);
    Err(format!(
        "its default is not valid: {default} does not fit {rules}"
    ))
}
