//! Lists the keys of a schema, for a generated reference.

use serde_json::Value;

use crate::{check::in_words, keywords};

/// One key that a schema names.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Field<'a> {
    /// Such as `filter.items[].id`.
    pub path: String,
    /// Such as "an integer from 1 to 10, or null".
    pub takes: String,
    /// Whether its object must have it.
    pub is_required: bool,
    /// The value that is used when it is absent.
    pub default: Option<&'a Value>,
    /// May be empty.
    pub description: &'a str,
}

/// Each key at every depth, for a table in a manual.
pub fn fields(root: &Value) -> Vec<Field<'_>> {
    let mut fields = Vec::new();
    add(root, "", &mut fields);
    for (name, definition) in root["$defs"].as_object().into_iter().flatten() {
        add(definition, &format!("{name}."), &mut fields);
    }
    fields
}

fn add<'a>(schema: &'a Value, prefix: &str, fields: &mut Vec<Field<'a>>) {
    let Value::Object(schema) = schema else {
        return;
    };
    for (name, property) in keywords::properties(schema) {
        let field = Field {
            path: format!("{prefix}{name}"),
            takes: words(property),
            is_required: keywords::requires(schema, name),
            default: property.get("default"),
            description: property["description"].as_str().unwrap_or_default(),
        };
        // Variants of an enum may share a key.
        if !fields.contains(&field) {
            fields.push(field);
        }
        add(property, &format!("{prefix}{name}."), fields);
    }
    keywords::each_child(schema, &mut |keyword, child| match keyword {
        "items" => add(
            child,
            &format!("{}[].", prefix.trim_end_matches('.')),
            fields,
        ),
        "additionalProperties" | "patternProperties" => add(child, &format!("{prefix}*."), fields),
        "anyOf" | "oneOf" | "allOf" => add(child, prefix, fields),
        _ => {}
    });
}

fn words(schema: &Value) -> String {
    let or_null = schema["type"] != "null" && keywords::allows_null(schema);
    in_words(schema) + if or_null { ", or null" } else { "" }
}
