//! The input schema of a function, from its parameters and their `#[arg(...)]`.

use std::cmp::Ordering;

use schemars::SchemaGenerator;
use serde_json::{Number, Value};

use super::{
    Direction, Input, definitions,
    keywords::{self, Object},
    normalise,
    shape::{ROOT, Shape},
};
use crate::entry::{Bound, Param, ParamOptions};

/// `Err` names each option that does not fit its parameter.
pub(crate) fn input(params: &[Param]) -> Result<Input, String> {
    let mut root = normalise::normal_form(Direction::Input, &|generator| object(params, generator));
    if params.is_empty() {
        // Some clients add keys of their own to a call that has none.
        root.shift_remove("additionalProperties");
    }
    let definitions = root.get("$defs").cloned();
    let mut problems = Vec::new();
    for (index, param) in params.iter().enumerate() {
        let Value::Object(schema) = &mut root["properties"][param.name] else {
            continue;
        };
        let outcome = apply_bounds(schema, param.options, definitions.as_ref())
            .and_then(|()| apply_header(schema, param.options, &params[..index]))
            .and_then(|()| check_default(schema, definitions.as_ref()));
        if let Err(problem) = outcome {
            problems.push(format!("argument `{}`: {problem}", param.name));
        }
    }
    if problems.is_empty() {
        Ok(Input::from_normal_form(root))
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
        if let Some(default) = param.options.default {
            schema.insert("default".to_owned(), default());
        } else if !(param.optional)() {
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
    options: &ParamOptions,
    definitions: Option<&Value>,
) -> Result<(), String> {
    let limits = [
        (MIN, options.min.map(number).transpose()?),
        (MAX, options.max.map(number).transpose()?),
        (MIN_LEN, options.min_len.map(Value::from)),
        (MAX_LEN, options.max_len.map(Value::from)),
        (PATTERN, options.pattern.map(Value::from)),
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

fn apply_header(
    schema: &mut Object,
    options: &ParamOptions,
    earlier: &[Param],
) -> Result<(), String> {
    let Some(header) = options.header else {
        return Ok(());
    };
    let kinds: Vec<_> = keywords::types(schema)
        .filter(|name| *name != "null")
        .collect();
    if !matches!(kinds[..], ["string" | "integer" | "boolean"]) {
        return Err("`header` needs a string, an integer or a boolean".to_owned());
    }
    let has_it = |other: &&Param| {
        other
            .options
            .header
            .is_some_and(|h| h.eq_ignore_ascii_case(header))
    };
    if let Some(other) = earlier.iter().find(has_it) {
        return Err(format!("`{}` has the header `{header}` too", other.name));
    }
    schema.insert("x-mcp-header".to_owned(), header.into());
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
    if Shape::new(alone.into())?.accepts(ROOT, default) {
        return Ok(());
    }
    let mut rules = Input::from_normal_form(schema.clone()).published;
    if let Value::Object(rules) = &mut rules {
        rules.retain(|keyword, _| !keywords::is_annotation(keyword));
    }
    Err(format!(
        "its default is not valid: {default} does not fit {rules}"
    ))
}
