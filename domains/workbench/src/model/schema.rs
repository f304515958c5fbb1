//! Keeps the schemas of results short. Every conversation pays for them, once for each tool.

use schemars::{Schema, transform::transform_subschemas};

/// Leaves the name and the type of each of a struct's own keys.
///
/// A model reads the rest from the result itself: which keys are there, and what they hold. The
/// choices of a status or a visibility are in the input schemas, where a model needs them.
pub(crate) fn keys_and_types(schema: &mut Schema) {
    for keyword in ["description", "required", "enum", "minimum", "maximum"] {
        schema.remove(keyword);
    }
    transform_subschemas(&mut type_only, schema);
}

fn type_only(schema: &mut Schema) {
    schema.remove("properties");
    schema.remove("additionalProperties");
    keys_and_types(schema);
}
