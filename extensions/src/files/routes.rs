//! What an upload link and a download link answer. A link's key is its only credential.

use std::{ops::Range, sync::Arc};

use futures_util::{StreamExt, TryStreamExt, future::ready, stream};
use http::{
    HeaderMap, HeaderName, Method, Response, StatusCode, header, request::Parts, response::Builder,
};
use http_range_header::{RangeUnsatisfiableError, parse_range_header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;
use toolrack_core::{
    Extension, Refusal,
    extension::{ByteStream, Route, RpcError, StreamResult},
};

use super::{
    error::FileError,
    format::{Id, LINK, RECORD, Record, UploadLink, now},
    media::{UNKNOWN_TYPE, clean_name, essence_of, parse_type, type_of_name},
    memory, page,
    reader::{CHUNK_BYTES, read},
    service::{DOWNLOAD_PATH, Files, UPLOAD_PATH, file_object, key_in, parameter_in},
    writer::Source,
};

/// What RFC 8187 wants escaped in `filename*`.
const IN_FILE_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
const EXPIRED: &str = "This link has expired, or never existed. Ask for a new one.";
const USED: &str = "A file has already been sent to this link. Ask for a new one to send another.";

pub(super) fn add(extension: Extension, files: &Arc<Files>) -> Extension {
    let routes = [
        (Method::GET, UPLOAD_PATH),
        (Method::PUT, UPLOAD_PATH),
        (Method::GET, DOWNLOAD_PATH),
    ];
    routes
        .into_iter()
        .fold(extension, |extension, (method, path)| {
            let files = files.clone();
            let route = Route::streaming(method, path, move |request, body| {
                answer(files.clone(), path, request.head, body)
            });
            extension.route(route.public())
        })
}

async fn answer(files: Arc<Files>, path: &str, request: Parts, body: ByteStream) -> StreamResult {
    let answered = match (path, &request.method) {
        (DOWNLOAD_PATH, _) => download(&files, &request).await,
        (_, &Method::PUT) => upload(&files, &request, body).await,
        _ => show_page(&files, &request).await,
    };
    answered.map_err(|error| match error {
        LinkError::Expired => RpcError::refused(Refusal::Unknown, EXPIRED),
        LinkError::Used => RpcError::with_http_status(409, USED),
        LinkError::Partial => RpcError::refused(
            Refusal::Malformed,
            "A link takes one whole file. Send it without Content-Range.",
        ),
        LinkError::File(error) => error.into_refusal(|it| files.server.redactor().redact(it)),
    })
}

enum LinkError {
    Expired,
    Used,
    Partial,
    File(FileError),
}

impl From<FileError> for LinkError {
    fn from(error: FileError) -> Self {
        Self::File(error)
    }
}

type Answer = Result<Response<ByteStream>, LinkError>;

async fn unused_link(files: &Files, request: &Parts) -> Result<(Id, UploadLink), LinkError> {
    let key = key_in(request.uri.query());
    if Id::parse(&key).is_none() || files.check_settings().is_err() {
        return Err(LinkError::Expired);
    }
    let id = Id::digest(&key);
    let link: Option<UploadLink> = files.storage().await?.get(&id, LINK).await?;
    let link = link
        .filter(|it| it.expires > now())
        .ok_or(LinkError::Expired)?;
    match files.find(&id).await? {
        Some(_) => Err(LinkError::Used),
        None => Ok((id, link)),
    }
}

async fn show_page(files: &Files, request: &Parts) -> Answer {
    let server = files.server.name();
    let (status, html) = match unused_link(files, request).await {
        Ok((_, link)) => (StatusCode::OK, page::form(&server, &link)),
        Err(LinkError::Expired) => (StatusCode::NOT_FOUND, page::notice(&server, EXPIRED)),
        Err(LinkError::Used) => (StatusCode::CONFLICT, page::notice(&server, USED)),
        Err(error) => return Err(error),
    };
    let response = private_response(status, "text/html; charset=utf-8", &page::POLICY);
    Ok(with_text(response, html))
}

/// Every `PUT` writes its bytes apart, and the first whole one to create the link's record wins. So one
/// that fails, or whose process dies, does not use the link up.
async fn upload(files: &Files, request: &Parts, body: ByteStream) -> Answer {
    let (id, link) = unused_link(files, request).await?;
    // `curl -C` resumes in this way, and its part would be taken for the file.
    if request.headers.contains_key(header::CONTENT_RANGE) {
        return Err(LinkError::Partial);
    }
    let (name, media_type) = name_and_type(request, &link);
    // A file with neither may still get them from the call's arguments, where it is checked again.
    if name != clean_name("") || media_type != UNKNOWN_TYPE {
        link.limits.check_type(&name, &media_type)?;
    }
    let length = text_of(&request.headers, header::CONTENT_LENGTH);
    let source = Source {
        chunks: body,
        size: length.and_then(|it| it.parse().ok()),
    };
    let storage = files.storage().await?;
    let max_bytes = link.limits.max_bytes_within(files.max_bytes);
    let mut writer = files.writer(&storage, &link.owner, Id::random());
    let (data, expires) = writer
        .write(source.with_min_rate(), &name, max_bytes, || link.expires)
        .await?;
    let bytes = writer.keep();
    if expires <= now() {
        bytes.discard().await;
        return Err(LinkError::Expired);
    }
    let record = Record {
        owner: link.owner,
        expires,
        name,
        media_type,
        is_download: false,
        data,
    };
    if let Err(error) = storage.create(&id, RECORD, &record).await {
        // A write whose reply was lost may have been made, so only the record shows who has won.
        match storage.get::<Record>(&id, RECORD).await? {
            Some(winner) if winner.data.id == record.data.id => {}
            Some(_) => {
                bytes.discard().await;
                return Err(LinkError::Used);
            }
            None => return Err(error.into()),
        }
    }
    let mut file = file_object(&id);
    file["file_name"] = record.name.into();
    file["mime_type"] = record.media_type.into();
    let response = private_response(
        StatusCode::CREATED,
        "application/json",
        "default-src 'none'",
    );
    Ok(with_text(
        response,
        json!({ "file": file, "size": record.data.size }).to_string(),
    ))
}

/// A browser adds the name of the file that was picked, which counts for more than what the model expected.
fn name_and_type(request: &Parts, link: &UploadLink) -> (String, String) {
    // curl sends this type unless it is told another.
    let sent = text_of(&request.headers, header::CONTENT_TYPE).filter(|it| {
        parse_type(it).is_some_and(|it| it.essence_str() != "application/x-www-form-urlencoded")
    });
    let Some(picked) = parameter_in(request.uri.query(), "name") else {
        let name = clean_name(link.name.as_deref().unwrap_or_default());
        let media_type = essence_of(sent.or(link.media_type.as_deref()), &name);
        return (name, media_type);
    };
    let name = clean_name(&picked);
    // A browser's type depends on what is installed: with Excel, a CSV file is called a workbook.
    let media_type = essence_of(sent.filter(|_| type_of_name(&name).is_none()), &name);
    (name, media_type)
}

async fn download(files: &Arc<Files>, request: &Parts) -> Answer {
    let record = files.find_download(&key_in(request.uri.query())).await?;
    let record = record.ok_or(LinkError::Expired)?;
    let size = record.data.size;
    let etag = format!("\"{}\"", record.data.id.as_str());
    let respond = |status| {
        let policy = "sandbox; default-src 'none'; frame-ancestors 'none'";
        private_response(status, harmless_type(&record.media_type), policy)
            .header(header::CONTENT_DISPOSITION, attachment(&record.name))
            .header(header::ACCEPT_RANGES, "bytes")
            .header(header::ETAG, &etag)
    };
    let (response, range) = match wanted_range(request, size, &etag) {
        Some(Ok(range)) => {
            let text = format!("bytes {}-{}/{size}", range.start, range.end - 1);
            (
                respond(StatusCode::PARTIAL_CONTENT).header(header::CONTENT_RANGE, text),
                range,
            )
        }
        Some(Err(())) => {
            let response = respond(StatusCode::RANGE_NOT_SATISFIABLE);
            (
                response.header(header::CONTENT_RANGE, format!("bytes */{size}")),
                0..0,
            )
        }
        None => (respond(StatusCode::OK), 0..size),
    };
    let length = range.end - range.start;
    // One chunk is being sent while the next is read.
    let memory = memory::reserve(&files.server, &record.owner, length.min(2 * CHUNK_BYTES)).await?;
    let server = files.server.clone();
    let chunks = read(files.storage().await?, &record.data, range).inspect_err(move |error| {
        let _held_until_the_end = &memory;
        let error = server.redactor().redact(error.to_string());
        tracing::error!(target: "toolrack", error, "a download could not be read to its end");
    });
    let response = response.header(header::CONTENT_LENGTH, length);
    Ok(response
        .body(chunks.boxed())
        .expect("the headers are valid"))
}

/// `None` asks for the whole file. HTTP lets a server answer so to several ranges, or to one that it
/// does not understand.
fn wanted_range(request: &Parts, size: u64, etag: &str) -> Option<Result<Range<u64>, ()>> {
    let is_stale = request
        .headers
        .get(header::IF_RANGE)
        .is_some_and(|it| it != etag);
    if is_stale || request.method != Method::GET || size == 0 {
        return None;
    }
    let ranges = parse_range_header(text_of(&request.headers, header::RANGE)?).ok()?;
    match ranges.validate(size).as_deref() {
        Ok([only]) if ranges.len() == 1 => Some(Ok(*only.start()..*only.end() + 1)),
        Err(RangeUnsatisfiableError::Unsatisfiable) => Some(Err(())),
        _ => None,
    }
}

/// A page of this origin could load a script or a style even from an attachment, if it had its own type.
fn harmless_type(media_type: &str) -> &str {
    let Some(parsed) = parse_type(media_type) else {
        return UNKNOWN_TYPE;
    };
    let subtype = parsed.subtype().as_str();
    let can_run = subtype.contains("script")
        || matches!(subtype, "html" | "xml" | "xsl" | "css" | "wasm")
        || parsed.suffix() == Some(mime::XML)
        || parsed.type_() == mime::MULTIPART;
    if can_run { UNKNOWN_TYPE } else { media_type }
}

/// As RFC 6266 advises: the name in plain ASCII, and then exactly.
fn attachment(name: &str) -> String {
    let plain = name.replace(
        |c: char| !c.is_ascii_alphanumeric() && !" .-_()".contains(c),
        "_",
    );
    let exact = utf8_percent_encode(name, IN_FILE_NAME);
    format!("attachment; filename=\"{plain}\"; filename*=UTF-8''{exact}")
}

fn text_of(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// A response that no cache keeps, and whose address no other site learns.
fn private_response(status: StatusCode, media_type: &str, policy: &str) -> Builder {
    Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, media_type)
        .header(header::CONTENT_SECURITY_POLICY, policy)
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        .header(header::REFERRER_POLICY, "same-origin")
        .header(header::CACHE_CONTROL, "no-store")
        .header("x-robots-tag", "noindex")
}

fn with_text(response: Builder, text: String) -> Response<ByteStream> {
    let response = response.header(header::CONTENT_LENGTH, text.len());
    let body = stream::once(ready(Ok(text.into()))).boxed();
    response.body(body).expect("the headers are valid")
}
