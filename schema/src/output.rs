//! The schema of a tool's result, and the check of a result against it.

use serde_json::{Value, json};

use crate::{
    check::{self, Problem},
    formats::Direction,
    graph::{ROOT, SchemaGraph},
    keywords::{self, Object},
    portability,
    portable::{self, SchemaFn},
};

/// The schema of a typed result, ready to check values. What is published is always an object.
#[derive(Clone)]
pub struct Output {
    published: Value,
    is_wrapped: bool,
    /// The schema of the value itself, without the wrapper.
    enforced: SchemaGraph,
    of: Option<SchemaFn>,
}

/// What there is to know about a result that fits its schema.
#[derive(Clone, Copy, Debug)]
pub struct Checked {
    /// Whether it holds an integer beyond 2^53 - 1, which JavaScript may read as its neighbour.
    pub has_unsafe_integer: bool,
}

impl Output {
    /// The schema of what a type serialises to.
    pub fn of_type(of: SchemaFn) -> Result<Self, String> {
        let mut schema = portable::of_type(of, Direction::Output)?;
        portable::publish(&mut schema, Direction::Output);
        Ok(Self {
            of: Some(of),
            ..Self::hand_written(schema.into())?
        })
    }

    /// A schema in draft 2020-12, made as portable as that of a Rust type. Its references must
    /// point into its `$defs`.
    pub fn portable(schema: Value) -> Result<Self, String> {
        let mut schema = portable::of_schema(keywords::into_object(schema), Direction::Output);
        portable::publish(&mut schema, Direction::Output);
        Self::hand_written(schema.into())
    }

    /// A schema that is enforced as its author wrote it.
    pub fn hand_written(schema: Value) -> Result<Self, String> {
        let enforced = SchemaGraph::new(schema.clone())?;
        let mut schema = keywords::into_object(schema);
        let is_wrapped = !is_always_object(&schema);
        let published = if is_wrapped {
            wrap(schema)
        } else {
            schema.insert("type".to_owned(), "object".into());
            schema.into()
        };
        Ok(Self {
            published,
            is_wrapped,
            enforced,
            of: None,
        })
    }

    /// The schema that clients get.
    pub fn published(&self) -> &Value {
        &self.published
    }

    /// The schema that clients get, to change. [`check`](Self::check) keeps to the original.
    pub fn published_mut(&mut self) -> &mut Value {
        &mut self.published
    }

    /// Whether the value goes out as `{"result": value}`, because it is not always an object.
    pub fn is_wrapped(&self) -> bool {
        self.is_wrapped
    }

    /// The fields, such as `Order.id`, that are named like ids and whose type allows integers that
    /// JavaScript would round. A hand-written schema names no types, and so has none.
    pub fn wide_ids(&self) -> Vec<String> {
        self.of.map_or_else(Vec::new, portability::wide_ids)
    }

    /// Takes the value without its `result` wrapper. `Err` is for the log, so it quotes no value.
    pub fn check(&self, json: &str) -> Result<Checked, String> {
        let mut is_unsafe = false;
        let inspect = &mut |part: &Value| is_unsafe |= has_unsafe_integer(part);
        if self.enforced.accepts_text(json, inspect) {
            return Ok(Checked {
                has_unsafe_integer: is_unsafe,
            });
        }
        let value: Value = serde_json::from_str(json)
            .map_err(|error| format!("the result cannot be read back as JSON: {error}"))?;
        if self.enforced.accepts(ROOT, &value) {
            let has_unsafe_integer = has_unsafe_integer(&value);
            return Ok(Checked { has_unsafe_integer });
        }
        let problems = check::report(&self.enforced, &value);
        let locations: Vec<_> = problems.iter().map(Problem::without_value).collect();
        Err(format!(
            "the result breaks its schema: {}",
            locations.join("; ")
        ))
    }
}

fn is_always_object(schema: &Object) -> bool {
    match keywords::union_of(schema) {
        Some(branches) if !schema.contains_key("type") => branches
            .iter()
            .all(|branch| branch.as_object().is_some_and(is_always_object)),
        _ => keywords::sole_type(schema) == Some("object"),
    }
}

/// The keywords that apply to the whole document, and so stay at its root.
const DOCUMENT_KEYWORDS: [&str; 4] = ["$schema", "$id", "$defs", "definitions"];

fn wrap(mut schema: Object) -> Value {
    let mut wrapper = json!({"type": "object", "properties": {}, "required": ["result"]});
    point_into_wrapper(&mut schema);
    for keyword in DOCUMENT_KEYWORDS {
        if let Some(content) = schema.shift_remove(keyword) {
            wrapper[keyword] = content;
        }
    }
    wrapper["properties"]["result"] = schema.into();
    wrapper
}

fn point_into_wrapper(schema: &mut Object) {
    if let Some(Value::String(reference)) = schema.get_mut("$ref")
        && let Some(pointer) = keywords::local_pointer(reference)
        && !DOCUMENT_KEYWORDS.contains(&pointer.split('/').nth(1).unwrap_or_default())
    {
        reference.insert_str(1, "/properties/result");
    }
    keywords::each_child_mut(schema, &mut |_, child| match child {
        // The references under an `$id` start from there.
        Value::Object(child) if !child.contains_key("$id") => point_into_wrapper(child),
        _ => {}
    });
}

fn has_unsafe_integer(value: &Value) -> bool {
    match value {
        Value::Number(number) => (number.as_i128()).is_some_and(|n| n.unsigned_abs() >= 1 << 53),
        Value::Array(items) => items.iter().any(has_unsafe_integer),
        Value::Object(members) => members.values().any(has_unsafe_integer),
        _ => false,
    }
}
