//! JSON Schemas that every client accepts, made from what schemars says about a Rust type.
//!
//! Each type is first brought to one normal form, which is what gets enforced. What gets published
//! is that form, less what clients trip on.

mod definitions;
mod formats;
pub(crate) mod keywords;
mod normalise;
mod null;
mod objects;
mod params;
mod publish;
#[cfg(test)]
pub(crate) mod random;
pub(crate) mod shape;
mod unions;

use std::sync::Arc;

use serde_json::{Value, json};

use self::keywords::Object;
pub(crate) use self::{
    formats::{example_of, hint_in as format_hint, is_rust_integer},
    params::input,
    publish::mentions_null,
};
use crate::api::SchemaFn;

/// Which way values travel.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Input,
    Output,
}

/// The schema of what a caller sends.
pub(crate) struct Input {
    pub published: Value,
    /// The published schema, with null wherever the Rust type takes it, and with the formats that
    /// clients do not know.
    pub enforced: Arc<Value>,
}

impl Input {
    fn from_normal_form(enforced: Object) -> Self {
        let mut published = enforced.clone();
        publish::publish(&mut published, Direction::Input);
        Self {
            published: published.into(),
            enforced: Arc::new(enforced.into()),
        }
    }
}

/// The schema of a typed result.
pub(crate) struct Output {
    pub published: Value,
    /// Whether the value goes out as `{"result": value}`.
    pub wrapped: bool,
    /// The schema of the value itself, without the wrapper.
    pub enforced: Arc<Value>,
}

/// The schema of one whole type, such as a settings struct or a form.
pub(crate) fn input_of_type(of: SchemaFn) -> Input {
    Input::from_normal_form(normal_form_of(of, Direction::Input))
}

/// A schema that is published and enforced as its author wrote it.
pub(crate) fn hand_written(schema: Value) -> Result<Input, String> {
    if schema.get("type").and_then(Value::as_str) != Some("object") {
        return Err(r#"its input schema needs "type": "object" at the root"#.to_owned());
    }
    Ok(Input {
        enforced: Arc::new(schema.clone()),
        published: schema,
    })
}

pub(crate) fn output(of: SchemaFn) -> Output {
    let mut schema = normal_form_of(of, Direction::Output);
    publish::publish(&mut schema, Direction::Output);
    let enforced = Arc::new(Value::from(schema.clone()));

    let wrapped = !is_always_object(&schema);
    let published = if wrapped {
        // References point from the root, so the definitions stay there.
        let definitions = schema.shift_remove("$defs");
        let mut wrapper = json!({"type": "object", "properties": {}, "required": ["result"]});
        wrapper["properties"]["result"] = schema.into();
        if let Some(definitions) = definitions {
            wrapper["$defs"] = definitions;
        }
        wrapper
    } else {
        schema.insert("type".to_owned(), "object".into());
        schema.into()
    };
    Output {
        published,
        wrapped,
        enforced,
    }
}

fn normal_form_of(of: SchemaFn, direction: Direction) -> Object {
    normalise::normal_form(direction, &|generator| of(generator).to_value())
}

fn is_always_object(schema: &Object) -> bool {
    match keywords::union_of(schema) {
        Some(branches) if !schema.contains_key("type") => branches
            .iter()
            .all(|branch| branch.as_object().is_some_and(is_always_object)),
        _ => keywords::sole_type(schema) == Some("object"),
    }
}
