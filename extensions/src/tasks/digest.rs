//! Ids and digests, with which a record recognises a call without holding its arguments.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use toolrack_core::{Spec, unstable::Invocation, util::random};

/// A new task id. With an idempotency key, the part before the dash is the same for every repeat,
/// and finds the record. The rest cannot be guessed.
pub(super) fn new_id(tool: &str, key: Option<&str>) -> String {
    let secret = format!("{:016x}{:016x}", random(), random());
    match key {
        Some(key) => format!("{}-{secret}", digest(json!([tool, key]).to_string())),
        None => secret,
    }
}

pub(super) fn of_arguments(call: &Invocation) -> String {
    digest(call.identity())
}

/// A digest of a tool's input schema that changes with its arguments, but not with their
/// descriptions.
pub(super) fn of_signature(tool: &Spec) -> String {
    fn strip(schema: &mut Value) {
        match schema {
            Value::Object(keywords) => {
                keywords.retain(|key, value| key != "description" || !value.is_string());
                keywords.values_mut().for_each(strip);
            }
            Value::Array(items) => items.iter_mut().for_each(strip),
            _ => {}
        }
    }
    let mut schema = tool.input_schema().clone();
    strip(&mut schema);
    schema.sort_all_objects();
    digest(schema.to_string())
}

fn digest(bytes: impl AsRef<[u8]>) -> String {
    let digest = Sha256::digest(bytes);
    digest[..16]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}
