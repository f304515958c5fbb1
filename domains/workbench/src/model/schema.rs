//! Keeps the schemas of results short. Every conversation pays for them, once for each tool.

use schemars::{Schema, transform::transform_subschemas};

/// Leaves the name and the type of each key.
///
/// A model reads the rest from the result itself: which keys are there, and what they hold. The
/// choices of a status or a visibility are in the input schemas, where a model needs them.
pub(crate) fn keys_and_types(schema: &mut Schema) {
    const DROPPED: [&str; 7] = [
        "description",
        "required",
        "enum",
        "minimum",
        "maximum",
        "minLength",
        "maxLength",
    ];
    for keyword in DROPPED {
        schema.remove(keyword);
    }
    if schema.get("additionalProperties") == Some(&false.into()) {
        schema.remove("additionalProperties");
    }
    transform_subschemas(&mut keys_and_types, schema);
}
