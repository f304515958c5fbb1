//! Finds the files among the fields of a multipart body, and the order of its parts.

use serde_json::{Value, json};

use super::{
    body::file_schema,
    document::{items, resolve},
    schema::{Schemas, describe},
};

/// How many lists and unions may lie around a file.
const MAX_DEPTH: usize = 4;
const UNIONS: [&str; 2] = ["oneOf", "anyOf"];

#[derive(Default)]
pub(super) struct MultipartFields {
    /// In the document's order.
    pub fields: Vec<String>,
    pub file_fields: Vec<String>,
}

impl MultipartFields {
    /// Returns the body's schema, not yet converted, with what a model gives in place of each file.
    pub fn gather(
        &mut self,
        document: &Value,
        schemas: &mut Schemas<'_>,
        body: &Value,
    ) -> Result<Value, String> {
        let mut whole = schemas.whole(body)?;
        self.replace_files(document, &mut whole);
        for union in UNIONS {
            let branches = whole.get_mut(union).and_then(Value::as_array_mut);
            for branch in branches.into_iter().flatten() {
                *branch = schemas.whole(branch)?;
                self.replace_files(document, branch);
            }
        }
        Ok(whole)
    }

    fn replace_files(&mut self, document: &Value, object: &mut Value) {
        let properties = object.get_mut("properties").and_then(Value::as_object_mut);
        for (field, property) in properties.into_iter().flatten() {
            self.fields.push(field.clone());
            let referred = resolve(document, property).unwrap_or(property);
            if property["readOnly"] == true || referred["readOnly"] == true {
                continue;
            }
            if let Some(mut files) = with_files(document, property, 0) {
                let description = property["description"]
                    .as_str()
                    .or(referred["description"].as_str());
                describe(&mut files, description.unwrap_or_default());
                *property = files;
                self.file_fields.push(field.clone());
            }
        }
    }
}

pub(super) fn is_file(document: &Value, schema: &Value) -> bool {
    with_files(document, schema, 0).is_some_and(|it| it == file_schema())
}

/// `None` if it holds no file.
fn with_files(document: &Value, schema: &Value, depth: usize) -> Option<Value> {
    let schema = resolve(document, schema)
        .ok()
        .filter(|it| it.is_object() && depth <= MAX_DEPTH)?;
    let is_binary = match schema["contentEncoding"].as_str() {
        Some(encoding) => encoding == "binary",
        None => schema["format"] == "binary" || schema.get("contentMediaType").is_some(),
    };
    if is_binary {
        return Some(file_schema());
    }
    let inner = |schema| with_files(document, schema, depth + 1);
    if let Some(file) = inner(&schema["items"]) {
        return Some(json!({ "type": "array", "items": file }));
    }
    if let Some(files) = items(&schema["allOf"]).find_map(inner) {
        return Some(files);
    }
    let mut forms = Vec::new();
    let mut has_file = false;
    for branch in UNIONS.iter().flat_map(|union| items(&schema[union])) {
        let files = inner(branch);
        has_file |= files.is_some();
        let form = files.unwrap_or_else(|| branch.clone());
        if form["type"] != "null" && !forms.contains(&form) {
            forms.push(form);
        }
    }
    has_file.then(|| match forms.len() {
        1 => forms.remove(0),
        _ => json!({ "anyOf": forms }),
    })
}
