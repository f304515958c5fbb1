//! Finds the properties of a published schema.

use serde_json::Value;

pub(super) struct Property<'a> {
    /// Such as `filter.items[].id`.
    pub path: String,
    pub name: &'a str,
    pub schema: &'a Value,
}

/// The name and schema of each property at the top level.
pub(super) fn top_level(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

/// The schema of a list's items, or else the schema itself.
pub(super) fn item_or_self(schema: &Value) -> &Value {
    if schema["type"] == "array" {
        &schema["items"]
    } else {
        schema
    }
}

/// The properties at every depth.
pub(super) fn properties(root: &Value) -> Vec<Property<'_>> {
    let mut found = Vec::new();
    collect(root, "", &mut found);
    for keyword in ["$defs", "definitions"] {
        for (name, definition) in root[keyword].as_object().into_iter().flatten() {
            collect(definition, name, &mut found);
        }
    }
    found
}

fn collect<'a>(schema: &'a Value, path: &str, found: &mut Vec<Property<'a>>) {
    if !schema.is_object() {
        return;
    }
    let dot = if path.is_empty() { "" } else { "." };
    for (name, schema) in top_level(schema) {
        let path = format!("{path}{dot}{name}");
        found.push(Property {
            path: path.clone(),
            name,
            schema,
        });
        collect(schema, &path, found);
    }
    collect(&schema["items"], &format!("{path}[]"), found);
    collect(
        &schema["additionalProperties"],
        &format!("{path}{dot}*"),
        found,
    );
    for keyword in ["anyOf", "oneOf", "allOf", "prefixItems"] {
        for branch in schema[keyword].as_array().into_iter().flatten() {
            collect(branch, path, found);
        }
    }
}
