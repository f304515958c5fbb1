//! Random schemas and values for tests, drawn from so few parts that they often meet.

use fastrand::Rng;
use serde_json::{Value, json};

const KEYS: [&str; 3] = ["a", "b", "kind"];

fn some_keys(rng: &mut Rng) -> Vec<&'static str> {
    KEYS.into_iter().filter(|_| rng.u8(..3) == 0).collect()
}

pub(crate) fn value(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 5 } else { 9 }) {
        0 => [json!(null), json!(true), json!(1.5), json!(2.0)][rng.usize(..4)].clone(),
        1 | 2 => rng.u8(..4).into(),
        3 | 4 => ["", "a", "b", "ab", "2024-02-29"][rng.usize(..5)].into(),
        5 | 6 => (0..rng.u8(..3)).map(|_| value(rng, depth - 1)).collect(),
        _ => some_keys(rng)
            .into_iter()
            .map(|key| (key, value(rng, depth - 1)))
            .collect(),
    }
}

pub(crate) fn keyword(rng: &mut Rng, depth: u8) -> (&'static str, Value) {
    let bounds = [
        "minimum",
        "maximum",
        "exclusiveMaximum",
        "minLength",
        "maxLength",
        "minItems",
        "maxItems",
        "maxProperties",
        "minProperties",
        "exclusiveMinimum",
        "minContains",
        "maxContains",
    ];
    let types = ["null", "integer", "number", "string", "array", "object"];
    let below = |rng: &mut Rng| schema(rng, depth - 1);
    let several = |rng: &mut Rng| (0..rng.u8(1..4)).map(|_| below(rng)).collect::<Value>();
    match rng.u8(..if depth == 0 { 8 } else { 20 }) {
        0 | 1 => ("type", types[rng.usize(..6)].into()),
        2 => (
            "type",
            json!([types[rng.usize(..3)], types[rng.usize(3..6)]]),
        ),
        3 | 4 => (bounds[rng.usize(..bounds.len())], rng.u8(..4).into()),
        5 => ("enum", (0..rng.u8(1..4)).map(|_| value(rng, 0)).collect()),
        6 => ("required", some_keys(rng).into()),
        7 => [
            ("pattern", json!("^a")),
            ("pattern", json!("b$")),
            ("format", json!("date")),
            ("uniqueItems", json!(true)),
            ("const", json!("a")),
            ("multipleOf", json!(2)),
            ("multipleOf", json!(0.3)),
            ("dependentRequired", json!({"a": ["b"]})),
            ("const", value(rng, 1)),
        ][rng.usize(..9)]
        .clone(),
        8..=10 => (
            "properties",
            some_keys(rng)
                .into_iter()
                .map(|key| (key, below(rng)))
                .collect(),
        ),
        11 => ("additionalProperties", false.into()),
        12 => (
            ["additionalProperties", "unevaluatedProperties"][rng.usize(..2)],
            below(rng),
        ),
        13 => (
            ["items", "items", "unevaluatedItems"][rng.usize(..3)],
            below(rng),
        ),
        14 => ("prefixItems", several(rng)),
        15 | 16 => ("anyOf", several(rng)),
        17 => (["oneOf", "allOf"][rng.usize(..2)], several(rng)),
        18 => (
            ["not", "if", "then", "else", "contains", "propertyNames"][rng.usize(..6)],
            below(rng),
        ),
        _ if rng.bool() => ("dependentSchemas", json!({"a": below(rng)})),
        _ => ("patternProperties", json!({"^a": below(rng)})),
    }
}

fn schema(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..20) {
        0 => rng.bool().into(),
        1 | 2 => json!({"$ref": "#/$defs/node"}),
        _ => (0..rng.u8(1..4)).map(|_| keyword(rng, depth)).collect(),
    }
}

pub(crate) fn root(rng: &mut Rng) -> Value {
    let mut root: Value = (0..rng.u8(1..4)).map(|_| keyword(rng, 2)).collect();
    root["$defs"] = json!({"node": {"properties": {"a": schema(rng, 1)}, "items": schema(rng, 1)}});
    root
}
