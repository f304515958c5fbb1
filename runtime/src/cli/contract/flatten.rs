//! Finds arguments that have moved into a struct, as they do when `#[arg(flatten)]` is forgotten.

use serde_json::Value;

/// A parameter whose fields used to be arguments of their own.
pub(super) struct Unflattened<'a> {
    pub parameter: &'a str,
    pub fields: Vec<&'a str>,
}

/// `old` and `new` are a tool's input schemas.
pub(super) fn find<'a>(old: &Value, new: &'a Value) -> Vec<Unflattened<'a>> {
    let mut found = Vec::new();
    for (parameter, schema) in new["properties"].as_object().into_iter().flatten() {
        let fields_before = fields_of(&old["properties"][parameter], old);
        let mut fields = fields_of(schema, new);
        fields.retain(|field| {
            // A struct may have a field of its parameter's name, as in `query: Query { query }`.
            let has_left = field == parameter || new["properties"].get(field).is_none();
            has_left && fields_of(old, old).contains(field) && !fields_before.contains(field)
        });
        if !fields.is_empty() {
            found.push(Unflattened { parameter, fields });
        }
    }
    found
}

/// The keys of an object, or of the variants of a union, in name order.
fn fields_of<'a>(schema: &'a Value, root: &'a Value) -> Vec<&'a str> {
    let pointer = schema["$ref"].as_str().and_then(|to| to.strip_prefix('#'));
    let schema = pointer.and_then(|to| root.pointer(to)).unwrap_or(schema);
    let variants = schema["anyOf"].as_array().into_iter().flatten();
    let mut fields: Vec<_> = (variants.chain([schema]))
        .filter_map(|object| object["properties"].as_object())
        .flat_map(|properties| properties.keys().map(String::as_str))
        .collect();
    fields.sort_unstable();
    fields.dedup();
    fields
}
