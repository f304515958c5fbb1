//! Writes a request's body in its media type.

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::{FutureExt, TryStreamExt};
use reqwest::multipart::{Form, Part};
use serde_json::{Map, Value, json};
use toolrack::{ToolError, Upload};

use super::{
    document::{essence, is_json},
    files::upload_in,
    pinned_names::PinnedNames,
    style::{self, Style},
};

const DEFAULT_MEDIA_TYPE: &str = "application/octet-stream";
/// reqwest nests one stream in another for each part, so many more would overflow the stack.
const MAX_PARTS: usize = 1000;

/// In the order in which they are preferred.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Format {
    Json,
    Form,
    Multipart,
    Text,
    File,
}

impl Format {
    pub fn of(media_type: &str) -> Self {
        match &*essence(media_type) {
            json if is_json(json) => Self::Json,
            "application/x-www-form-urlencoded" => Self::Form,
            "multipart/form-data" => Self::Multipart,
            text if text.starts_with("text/") || text.ends_with("xml") => Self::Text,
            _ => Self::File,
        }
    }
}

pub(super) struct Body {
    pub format: Format,
    pub media_type: String,
    pub is_required: bool,
    /// Each argument and its field. With `None`, one argument is the whole body.
    pub arguments: Vec<(String, Option<String>)>,
    /// The styles and media types that the document gives for single fields.
    pub styles: HashMap<String, Style>,
    pub part_types: HashMap<String, String>,
    /// The fields of a multipart body, in the document's order.
    pub fields: Vec<String>,
    pub file_fields: Vec<String>,
}

/// A body that is ready to be sent. Uploads are streamed, and so cannot be sent again after a redirect.
pub(super) enum Written {
    /// With its content type.
    Bytes(String, Vec<u8>),
    Upload(String, Upload),
    FormWithUploads(Form),
}

/// The schema of an argument that holds a file.
pub(super) fn file_schema() -> Value {
    let text = |description: &str| json!({ "type": "string", "description": description });
    json!({ "type": "object", "properties": {
        "text": text("The contents of a text file. Give this or `base64`."),
        "base64": text("The contents of any other file."),
        "name": text("The file's name."),
        "media_type": text("Such as `image/png`."),
    }})
}

impl Body {
    /// `None` if there is no body to send.
    pub fn write(
        &self,
        arguments: &Value,
        pinned: &PinnedNames,
    ) -> Result<Option<Written>, ToolError> {
        let given = (self.arguments.iter()).filter_map(|(argument, field)| {
            Some((field.clone(), arguments.get(argument)?.clone()))
        });
        let given: Vec<_> = given.collect();
        let value = match given.first() {
            None if !self.is_required => return Ok(None),
            Some((None, whole)) => whole.clone(),
            _ => Value::Object(
                (given.into_iter())
                    .filter_map(|(field, value)| Some((field?, value)))
                    .collect(),
            ),
        };
        let fields = || {
            let fields = value.as_object();
            fields.ok_or_else(|| ToolError::bad_input("The body must be an object."))
        };
        let media_type = self.media_type.clone();
        let (media_type, bytes) = match self.format {
            Format::Json => (media_type, value.to_string().into()),
            Format::Text => (media_type, style::scalar(&value).into()),
            Format::Form => (media_type, self.form(fields()?, pinned)?.into()),
            Format::Multipart => return self.multipart(fields()?).map(Some),
            Format::File => match upload_in(&value) {
                // The API may take nothing but the type that it declares.
                Some(upload) => {
                    let media_type = single_type(Some(&media_type)).unwrap_or(upload.media_type());
                    return Ok(Some(Written::Upload(media_type.to_owned(), upload)));
                }
                None => file("body", &value, Some(&media_type))?,
            },
        };
        Ok(Some(Written::Bytes(media_type, bytes)))
    }

    fn form(&self, fields: &Map<String, Value>, pinned: &PinnedNames) -> Result<String, ToolError> {
        let default_style = Style::of(&Value::Null, "form").map_err(ToolError::internal)?;
        let mut all = Vec::new();
        for (name, value) in fields {
            let style = match self.styles.get(name) {
                Some(style) => *style,
                None if value.is_object() => Style::JSON,
                None => default_style,
            };
            let pairs = style.query_pairs(name, value);
            pinned.check(name, &pairs)?;
            all.extend(pairs);
        }
        Ok(style::join(&all, "&"))
    }

    fn multipart(&self, fields: &Map<String, Value>) -> Result<Written, ToolError> {
        let mut parts = Vec::new();
        let mut has_uploads = false;
        // A server that streams a file may read nothing after it, so undeclared fields go first.
        let mut fields: Vec<_> = fields.iter().collect();
        fields.sort_by_key(|(name, _)| self.fields.iter().position(|it| it == *name));
        for (name, value) in fields {
            let declared = self.part_types.get(name).map(String::as_str);
            let is_one_json_part =
                declared.is_some_and(is_json) && !self.file_fields.contains(name);
            let values = match value {
                Value::Null => &[],
                Value::Array(items) if !is_one_json_part => items.as_slice(),
                one => std::slice::from_ref(one),
            };
            for value in values {
                let holds_files = self.file_fields.contains(name);
                let part = if holds_files && let Some(upload) = upload_in(value) {
                    has_uploads = true;
                    Part::stream_with_length(
                        reqwest::Body::wrap_stream(upload.stream()),
                        upload.size(),
                    )
                    .file_name(upload.name().to_owned())
                    .mime_str(upload.media_type())?
                } else if holds_files && is_file(value) {
                    let (media_type, bytes) = file(name, value, declared)?;
                    let file_name = value["name"].as_str().unwrap_or(name).to_owned();
                    Part::bytes(bytes)
                        .file_name(file_name)
                        .mime_str(&media_type)?
                } else if is_one_json_part || value.is_object() || value.is_array() {
                    Part::text(value.to_string()).mime_str("application/json")?
                } else {
                    Part::text(style::scalar(value))
                };
                parts.push((name.clone(), part));
            }
        }
        write_parts(parts, has_uploads)
    }
}

fn write_parts(parts: Vec<(String, Part)>, has_uploads: bool) -> Result<Written, ToolError> {
    if parts.len() > MAX_PARTS {
        return Err(ToolError::bad_input(format!(
            "The body may have at most {MAX_PARTS} parts."
        )));
    }
    // Few servers read the percent-encoded `name*=`, which reqwest would write by default.
    let mut form = Form::new().percent_encode_noop();
    let boundary = form.boundary().to_owned();
    for (name, part) in parts {
        form = form.part(name, part);
    }
    if has_uploads {
        return Ok(Written::FormWithUploads(form));
    }
    let chunks = form.into_stream().try_collect::<Vec<_>>().now_or_never();
    let mut body = chunks.expect("every part is in memory")?.concat();
    // reqwest writes nothing for an empty form, and parsers need the closing boundary.
    if body.is_empty() {
        body = format!("--{boundary}--\r\n").into_bytes();
    }
    Ok(Written::Bytes(
        format!("multipart/form-data; boundary={boundary}"),
        body,
    ))
}

/// A declared type, unless it is a range or a list.
fn single_type(declared: Option<&str>) -> Option<&str> {
    declared.filter(|declared| !declared.contains(['*', ',']))
}

/// Whether a value is a file. A field with a union may also take something else.
fn is_file(value: &Value) -> bool {
    let is_file_key = |key: &String| matches!(&**key, "text" | "base64" | "name" | "media_type");
    value
        .as_object()
        .is_some_and(|it| it.keys().all(is_file_key))
}

fn file(name: &str, file: &Value, declared: Option<&str>) -> Result<(String, Vec<u8>), ToolError> {
    let refuse = |why: &str| ToolError::bad_input(format!("`{name}` {why}."));
    let bytes = match (file["text"].as_str(), file["base64"].as_str()) {
        (Some(text), None | Some("")) => text.into(),
        (None | Some(""), Some(encoded)) => {
            let encoded: String = encoded.split_ascii_whitespace().collect();
            (BASE64_STANDARD.decode(encoded)).map_err(|_| refuse("has invalid base64"))?
        }
        _ => return Err(refuse("needs either `text` or `base64`")),
    };
    let declared = single_type(declared);
    let media_type = (file["media_type"].as_str().or(declared)).unwrap_or(DEFAULT_MEDIA_TYPE);
    if media_type.contains(char::is_control) || media_type.parse::<mime::Mime>().is_err() {
        Err(refuse("has an invalid `media_type`"))
    } else {
        Ok((media_type.to_owned(), bytes))
    }
}
