//! Arguments that clients repeat in `Mcp-Param-*` headers.

use http::HeaderName;
use serde_json::Value;

/// An argument that has an `x-mcp-header` annotation, and the header that repeats it.
pub struct MirroredHeader {
    pub header: HeaderName,
    /// The property names that lead to the argument.
    pub path: Vec<String>,
}

/// Finds the annotations in an input schema. Clients hide a tool whose annotations are invalid, so
/// those are an error here.
pub(super) fn headers_of(schema: &Value) -> Result<Vec<MirroredHeader>, String> {
    let mut found = Vec::new();
    collect(schema, &mut Vec::new(), &mut found)?;
    if count_annotations(schema) > found.len() {
        return Err(
            "an x-mcp-header must be on an argument or a field of one, not in a list, a union or a definition".to_owned(),
        );
    }
    Ok(found)
}

fn count_annotations(schema: &Value) -> usize {
    match schema {
        Value::Array(items) => items.iter().map(count_annotations).sum(),
        Value::Object(keywords) => {
            let inner: usize = keywords.values().map(count_annotations).sum();
            inner + usize::from(schema["x-mcp-header"].is_string())
        }
        _ => 0,
    }
}

fn collect<'a>(
    schema: &'a Value,
    path: &mut Vec<&'a str>,
    found: &mut Vec<MirroredHeader>,
) -> Result<(), String> {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        path.push(name);
        if let Some(suffix) = property.get("x-mcp-header") {
            let invalid = |why| format!("the x-mcp-header of `{}` {why}", path.join("."));
            let header = suffix
                .as_str()
                .filter(|suffix| !suffix.is_empty())
                .and_then(|suffix| HeaderName::try_from(format!("mcp-param-{suffix}")).ok())
                .ok_or_else(|| invalid("is not a valid header name"))?;
            if !matches!(
                property["type"].as_str(),
                Some("string" | "integer" | "boolean")
            ) {
                return Err(invalid("needs a string, an integer or a boolean"));
            }
            if found.iter().any(|other| other.header == header) {
                return Err(invalid("is used by another argument"));
            }
            let path = path.iter().map(|&name| name.to_owned()).collect();
            found.push(MirroredHeader { header, path });
        }
        collect(property, path, found)?;
        path.pop();
    }
    Ok(())
}
