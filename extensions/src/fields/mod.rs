//! The option `fields`, with which a caller chooses the keys to keep of a result or of its items.
//!
//! The function and the middleware deal in whole results, which are checked against the whole
//! schema. A result is narrowed after that, and before it is truncated or a task stores it.

mod narrow;
mod schema;

use serde_json::{Value, json};
use toolrack_core::{Call, Definition, Extension, Spec, extension::CallResult};

use self::{narrow::Selection, schema::Shape};

/// The name of the option, and of the argument that it adds.
const FIELDS: &str = "fields";

/// The option `fields`.
pub fn extension() -> Extension {
    Extension::unadvertised(FIELDS)
        .claim_option(FIELDS)
        .on_definition(|definition| {
            if !definition.spec().options().fields {
                return Ok(());
            }
            add_argument(definition).map_err(|why| definition.describe_problem(&why))
        })
        .on_result(
            |tool, result| tool.options().fields && result.is_ok(),
            |call, result| async move { narrow_result(&call, result) },
        )
}

fn add_argument(tool: &mut Definition) -> Result<(), String> {
    if tool.spec().has_argument(FIELDS) {
        return Err(
            "the option `fields` adds an argument of that name, which it already has".into(),
        );
    }
    let place = place_of_result(tool.spec());
    let keys = match tool.result_schema_mut() {
        Some(schema) => schema::make_keys_optional(schema, place)?,
        None => Vec::new(),
    };
    if keys.is_empty() {
        return Err("its result has no keys for `fields` to choose from; return a struct, a list of structs or a page of them".into());
    }
    let description = match shape_of(tool.spec()) {
        Shape::Object => "Keys to return. Default: all.",
        Shape::List | Shape::Page => "Keys to return of each item. Default: all.",
    };
    let items = json!({ "type": "string", "enum": keys });
    let argument = json!({ "type": "array", "items": items, "description": description });
    tool.add_optional_argument(FIELDS, &argument)
}

fn narrow_result(call: &Call, result: CallResult) -> CallResult {
    let chosen = call.arguments()[FIELDS].as_array().into_iter().flatten();
    let keys: Vec<_> = chosen.filter_map(Value::as_str).collect();
    // A model that must fill in every argument sends an empty list for "no choice".
    if keys.is_empty() {
        return result;
    }
    let is_page = shape_of(call.spec()) == Shape::Page;
    Selection { keys, is_page }.apply(result?)
}

fn shape_of(tool: &Spec) -> Shape {
    let schema = tool.result_schema();
    let schema = schema.and_then(|schema| schema.pointer(place_of_result(tool)));
    schema.map_or(Shape::Object, Shape::of)
}

/// The JSON pointer to the part of the output schema that describes what the function returns.
fn place_of_result(tool: &Spec) -> &'static str {
    if tool.wraps_result() {
        "/properties/result"
    } else {
        ""
    }
}
