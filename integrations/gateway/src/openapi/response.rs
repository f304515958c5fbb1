//! Turns the API's answer into a result, or into an error that a model can act on.

use std::sync::atomic::Ordering::SeqCst;

use encoding_rs::{Encoding, UTF_8};
use mime::Mime;
use reqwest::{
    Method, RequestBuilder, StatusCode, Url,
    header::{CONTENT_TYPE, ETAG, HeaderMap, HeaderName, LINK, LOCATION, RETRY_AFTER},
};
use serde_json::Value;
use toolrack::{Audio, Content, Image, Output, Redactor, Resource, ToolError, ToolOutput};

use super::{
    document::{members, resolve},
    files,
};
use crate::{config::Entry, http, text};

const MAX_BODY_BYTES: usize = 16 << 20;
const MAX_ERROR_CHARS: usize = 2000;

const MAY_HAVE_RUN: &str = "It may have taken effect, so check before you repeat it.";

/// These hold the operator's session or describe the transfer, whatever the document declares.
const HIDDEN_HEADERS: &str = "authorization connection content-encoding content-length \
    content-type cookie proxy-authorization set-cookie set-cookie2 transfer-encoding";

/// The response headers to show in a result: those that a caller needs for its next request, and
/// those that the operation declares. One that the operator has `sent` is left out, since some APIs
/// return the next token in it.
pub(super) fn shown_headers(
    document: &Value,
    operation: &Value,
    sent: &HeaderMap,
) -> Vec<HeaderName> {
    let responses =
        members(&operation["responses"]).filter_map(|(_, it)| resolve(document, it).ok());
    let declared = responses.flat_map(|response| members(&response["headers"]));
    let mut shown = vec![LOCATION, LINK, RETRY_AFTER, ETAG];
    for name in declared.filter_map(|(name, _)| HeaderName::try_from(name).ok()) {
        let is_hidden = sent.contains_key(&name) || HIDDEN_HEADERS.split(' ').any(|it| name == it);
        if !is_hidden && !shown.contains(&name) {
            shown.push(name);
        }
    }
    shown
}

pub(super) async fn send(
    entry: &Entry,
    secrets: &Redactor,
    request: RequestBuilder,
    shown_headers: &[HeaderName],
    is_read_only: bool,
    uses_files: bool,
) -> Result<Output, ToolError> {
    let next_step = if is_read_only {
        "Try again later."
    } else {
        MAY_HAVE_RUN
    };
    let (client, request) = request.build_split();
    let request = request.map_err(|error| ToolError::internal(http::describe(error)))?;
    let is_head = request.method() == Method::HEAD;
    let http::FinalResponse {
        response,
        is_after_see_other,
    } = http::send(&client, request).await;
    // Whatever becomes of the GET that follows a 303, the API has had the write.
    let was_received = is_after_see_other && !is_read_only;
    let lost = |error: reqwest::Error| {
        let (what, hint) = if error.is_connect() && !was_received {
            ("cannot be reached", "Nothing was sent. Try again later.")
        } else {
            ("did not answer in full", next_step)
        };
        ToolError::unavailable(format!("The API behind `{}` {what}.", entry.domain))
            .with_hint(hint)
            .with_source(entry.log_redactor.redact(http::describe(error)))
    };
    entry.status.is_up.store(response.is_ok(), SeqCst);
    let mut response = response.map_err(lost)?;
    let mut notes = notes(response.headers(), shown_headers);
    if is_after_see_other {
        notes.insert(0, see_other_note(response.url(), is_head));
    }
    let notes = secrets.redact(notes.join("\n"));
    if uses_files && !is_head && files::is_file(&response) {
        let mut blocks = vec![files::download(response, secrets).into_content()];
        blocks.extend((!notes.is_empty()).then(|| notes.into()));
        return blocks.into_output();
    }
    let bytes = http::body(&mut response, MAX_BODY_BYTES)
        .await
        .map_err(lost)?;
    let status = response.status();
    let headers = response.headers();
    let Some(bytes) = bytes else {
        let message = format!("The API answered {status}, with more than 16 MiB.");
        let hint = if was_received {
            MAY_HAVE_RUN
        } else {
            "Ask for less."
        };
        return Err(ToolError::new("RESULT_TOO_LARGE", message).with_hint(hint));
    };
    let media_type = headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
    let media_type: Option<Mime> = media_type.and_then(|it| it.parse().ok());
    let text = as_text(&bytes, media_type.as_ref()).map(|text| secrets.redact(text));
    if !status.is_success() && status != StatusCode::NOT_MODIFIED {
        let body_text = text::shortened(text.unwrap_or_default().trim(), MAX_ERROR_CHARS);
        let error = failure(status, format!("{body_text}\n{notes}").trim(), next_step);
        return Err(match status.as_u16() {
            _ if was_received => error.with_hint(MAY_HAVE_RUN),
            301..=303 if !is_read_only => {
                error.with_hint(format!("The redirect was not followed. {MAY_HAVE_RUN}"))
            }
            _ => error,
        });
    }
    let content: Content = match text {
        _ if bytes.is_empty() => format!("The API answered {status}.").into(),
        Some(text) => text.into(),
        None => {
            let media_type = media_type.unwrap_or(mime::APPLICATION_OCTET_STREAM);
            let essence = media_type.essence_str();
            match media_type.type_() {
                mime::IMAGE => Image::new(bytes, essence).into(),
                mime::AUDIO => Audio::new(bytes, essence).into(),
                _ => Resource::bytes("attachment:response", bytes)
                    .with_mime_type(essence)
                    .into(),
            }
        }
    };
    match content {
        _ if !notes.is_empty() => vec![content, notes.into()].into_output(),
        Content::Text { text, .. } => text.into_output(),
        other => other.into_output(),
    }
}

fn as_text(bytes: &[u8], media_type: Option<&Mime>) -> Option<String> {
    let charset = media_type.and_then(|it| it.get_param(mime::CHARSET));
    let encoding = charset.and_then(|it| Encoding::for_label(it.as_str().as_bytes()));
    let (text, _, is_malformed) = encoding.unwrap_or(UTF_8).decode(bytes);
    let is_text = match media_type.map(|it| (it.type_(), it.subtype(), it.suffix())) {
        Some((mime::TEXT, ..) | (_, mime::JSON, _) | (_, _, Some(mime::JSON | mime::XML))) => true,
        Some((mime::IMAGE | mime::AUDIO, ..)) => false,
        _ => !is_malformed && !text.contains('\0'),
    };
    is_text.then(|| text.into_owned())
}

fn see_other_note(url: &Url, is_head: bool) -> String {
    let method = if is_head { Method::HEAD } else { Method::GET };
    let query = url.query().map(|it| format!("?{it}")).unwrap_or_default();
    format!(
        "The API answered the call with 303 See Other. This is its answer to {method} {}{query}",
        url.path()
    )
}

fn notes(headers: &HeaderMap, names: &[HeaderName]) -> Vec<String> {
    let lines = names.iter().flat_map(|name| {
        let values = headers.get_all(name).iter();
        values.map(move |value| format!("{name}: {}", String::from_utf8_lossy(value.as_bytes())))
    });
    lines.collect()
}

fn failure(status: StatusCode, body_text: &str, next_step: &str) -> ToolError {
    let (code, hint) = match status.as_u16() {
        300..=399 => ("REDIRECTED", "Redirects to another host are not followed."),
        400 | 422 => ("BAD_INPUT", "Correct the arguments, and call again."),
        401 => (
            "UPSTREAM_UNAUTHORIZED",
            "The API refused this server's own credentials. Only its operator can mend that.",
        ),
        403 => ("FORBIDDEN", "This server's credentials do not allow that."),
        404 | 410 => ("NOT_FOUND", "Check the ids in the arguments."),
        409 => ("CONFLICT", "Read the current state before you try again."),
        429 => ("RATE_LIMITED", "Wait before you call again."),
        // The message is logged, and what the API said may be a user's data.
        500.. => {
            let error = ToolError::unavailable(format!("The API answered {status}."));
            let error = error.with_hint(next_step);
            return if body_text.is_empty() {
                error
            } else {
                error.with_details(body_text)
            };
        }
        _ => ("UPSTREAM_ERROR", "The same call will be refused again."),
    };
    let message = format!("The API answered {status}. {body_text}");
    ToolError::new(code, message.trim_end()).with_hint(hint)
}
