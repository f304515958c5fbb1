//! `"files": true`: an API's files go in as uploads and come out as downloads.

use std::io;

use futures_util::{StreamExt, TryStreamExt};
use mime::Mime;
use percent_encoding::percent_decode_str;
use reqwest::{
    Response,
    header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE, HeaderName},
};
use serde::Deserialize;
use serde_json::Value;
use toolrack::{Download, Output, Redactor, ToolError, ToolOutput, Upload};

use crate::http;

/// A credential that is split between two chunks is found if it is no longer than this.
const OVERLAP_BYTES: usize = 8192;

/// The result of a tool that may return a download, so that startup checks the settings for files.
pub(super) struct MayDownload(pub Output);

impl ToolOutput for MayDownload {
    const EXTENSION: Option<&'static str> = Download::EXTENSION;

    fn into_output(self) -> Result<Output, ToolError> {
        Ok(self.0)
    }
}

/// Puts the schema of an [`Upload`] wherever `schema` has `inline_file`, and keeps its description.
pub(super) fn use_uploads(schema: &mut Value, inline_file: &Value) {
    if schema["properties"] == inline_file["properties"] {
        let upload = schemars::SchemaGenerator::default().subschema_for::<Upload>();
        let mut inline = std::mem::replace(schema, upload.into());
        if let Some(description) = inline.get_mut("description") {
            schema["description"] = description.take();
        }
        return;
    }
    match schema {
        Value::Object(members) => members
            .values_mut()
            .for_each(|it| use_uploads(it, inline_file)),
        Value::Array(items) => items.iter_mut().for_each(|it| use_uploads(it, inline_file)),
        _ => {}
    }
}

pub(super) fn upload_in(value: &Value) -> Option<Upload> {
    Upload::deserialize(value)
        .ok()
        .filter(|_| value.is_object())
}

fn text_of(response: &Response, name: HeaderName) -> &str {
    let value = response.headers().get(name);
    value
        .and_then(|it| str::from_utf8(it.as_bytes()).ok())
        .unwrap_or_default()
}

/// Whether a successful answer is an attachment, or has a type that is not text.
pub(super) fn is_file(response: &Response) -> bool {
    let kind = text_of(response, CONTENT_DISPOSITION).split(';').next();
    let is_attachment = kind.is_some_and(|it| it.trim().eq_ignore_ascii_case("attachment"));
    let is_binary = text_of(response, CONTENT_TYPE)
        .parse::<Mime>()
        .is_ok_and(|it| {
            let subtype = it.suffix().unwrap_or(it.subtype()).as_str();
            let is_data = ["json", "xml", "yaml", "javascript", "urlencoded"]
                .iter()
                .any(|end| subtype.ends_with(end));
            it.type_() != mime::TEXT && !is_data
        });
    let is_empty = text_of(response, CONTENT_LENGTH) == "0" || response.status() == 204;
    response.status().is_success() && !is_empty && (is_attachment || is_binary)
}

/// A file cannot be redacted as text is, so one that quotes a credential is refused.
pub(super) fn download(response: Response, secrets: &Redactor) -> Download {
    let name = secrets.redact(name_of(&response));
    let media_type = secrets.redact(text_of(&response, CONTENT_TYPE).to_owned());
    let secrets = secrets.clone();
    let mut window = Vec::new();
    let chunks = response
        .bytes_stream()
        .map_err(|error| io::Error::other(http::describe(error)));
    let checked = chunks.map(move |chunk| {
        let chunk = chunk?;
        window.drain(..window.len().saturating_sub(OVERLAP_BYTES));
        window.extend_from_slice(&chunk);
        let text = String::from_utf8_lossy(&window);
        if secrets.redact(text.to_string()) != text {
            return Err(io::Error::other(
                "the API's file holds one of its credentials",
            ));
        }
        Ok(chunk)
    });
    Download::from_stream(&name, &media_type, checked)
}

/// The name in `Content-Disposition`, or else the end of the path.
fn name_of(response: &Response) -> String {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    // Its parameters are written as those of a media type are.
    let disposition = format!("x/{}", text_of(response, CONTENT_DISPOSITION))
        .parse::<Mime>()
        .ok();
    let parameter = |name: &str| Some(disposition.as_ref()?.get_param(name)?.as_str());
    let exact = parameter("filename*").and_then(|it| it.splitn(3, '\'').nth(2));
    match (exact, parameter("filename")) {
        (Some(exact), _) => decoded(exact),
        (None, Some(plain)) => plain.to_owned(),
        (None, None) => decoded(response.url().path().rsplit('/').next().unwrap_or_default()),
    }
}
