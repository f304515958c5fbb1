//! Makes small sample values that a type is likely to read. They ignore bounds, which serde does
//! not check.

use serde_json::Value;

use crate::{
    formats,
    keywords::{self, Object},
    portable,
};

const MAX_PARTS: usize = 1000;
const MAX_REFERENCES: usize = 2;

/// Has only the required keys. It is null if no small value was found.
pub(super) fn of(schema: &Object, root: &Value) -> Value {
    let mut parts_left = MAX_PARTS;
    sample(schema, root, 0, &mut parts_left).unwrap_or_default()
}

pub(super) fn with_every_key(schema: &Object, root: &Value) -> Object {
    keywords::properties(schema)
        .filter_map(|(key, property)| Some((key.clone(), of(property.as_object()?, root))))
        .collect()
}

fn sample(schema: &Object, root: &Value, depth: usize, parts_left: &mut usize) -> Option<Value> {
    *parts_left = parts_left.checked_sub(1)?;
    if let Some(name) = portable::target(schema) {
        let body = root["$defs"][name].as_object();
        let body = body.filter(|_| depth < MAX_REFERENCES)?;
        return sample(body, root, depth + 1, parts_left);
    }
    let mut inner = |schema: &Value| sample(schema.as_object()?, root, depth, parts_left);
    if let Some([first, ..]) = keywords::choices(schema) {
        return Some(first.clone());
    }
    match keywords::types(schema).next() {
        Some("object") => keywords::properties(schema)
            .filter(|(key, _)| keywords::requires(schema, key))
            .map(|(key, property)| Some((key.clone(), inner(property)?)))
            .collect(),
        Some("array") => (0..schema.get("minItems").and_then(Value::as_u64).unwrap_or(0))
            .map(|index| keywords::list(schema, "prefixItems").get(index as usize))
            .map(|position| inner(position.or(schema.get("items"))?))
            .collect(),
        Some("string") => {
            let example = keywords::text(schema, "format").and_then(formats::example_of);
            let own = keywords::list(schema, "examples").first().cloned();
            own.or(Some(example.unwrap_or("1").into()))
        }
        Some("integer" | "number") => Some(1.into()),
        Some("boolean") => Some(true.into()),
        _ => keywords::union_of(schema).map_or(Some(Value::Null), |all| all.iter().find_map(inner)),
    }
}
