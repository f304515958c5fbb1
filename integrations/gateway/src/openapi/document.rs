//! The document as JSON. Each operation is read by itself, so a mistake in one costs only that one.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::yaml;

const MAX_HOPS: usize = 32;

pub(super) fn parse(text: &str) -> Result<Value, String> {
    let document: Value = if text.trim_start().starts_with(['{', '[']) {
        serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?
    } else {
        yaml::parse(text)?
    };
    // Unquoted in YAML, the version is a number.
    let version = document["openapi"].to_string();
    if version.trim_start_matches(['"', ' ']).starts_with('3') {
        Ok(document)
    } else if document.get("swagger").is_some() {
        Err("it is Swagger 2.0; convert it to OpenAPI 3".to_owned())
    } else {
        Err("it is not OpenAPI 3: it needs a key such as `openapi: 3.1.0`".to_owned())
    }
}

pub(super) fn target<'a>(document: &'a Value, reference: &str) -> Result<&'a Value, String> {
    let Some(pointer) = reference.strip_prefix('#') else {
        return Err(format!(
            "{reference:?} is in another document, which is not fetched; bundle them into one"
        ));
    };
    let found = document.pointer(&percent_decode_str(pointer).decode_utf8_lossy());
    found.ok_or_else(|| format!("{reference:?} refers to nothing"))
}

/// The value itself, or what its `$ref` leads to.
pub(super) fn resolve<'a>(document: &'a Value, mut value: &'a Value) -> Result<&'a Value, String> {
    for _ in 0..MAX_HOPS {
        match value["$ref"].as_str() {
            Some(reference) => value = target(document, reference)?,
            None => return Ok(value),
        }
    }
    Err("its references go round in a circle".to_owned())
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub(super) fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// The media type in small letters, without its parameters.
pub(super) fn essence(media_type: &str) -> String {
    let essence = media_type.split(';').next().unwrap_or_default();
    essence.trim().to_ascii_lowercase()
}

pub(super) fn is_json(media_type: &str) -> bool {
    let essence = essence(media_type);
    essence.ends_with("/json") || essence.ends_with("+json")
}
