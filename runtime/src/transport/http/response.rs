use axum::{body::Body, response::Response};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, StatusCode, header};

use crate::protocol::{RpcError, Verdict};

pub(super) fn with_type(
    status: StatusCode,
    content_type: &'static str,
    body: impl Into<Body>,
) -> Response {
    build(HeaderMap::new(), status, content_type, body.into())
}

/// A JSON response in the memory of a request's headers. hyper then parses the next request into
/// it, so a connection allocates its map once.
pub(super) fn json_reusing(mut headers: HeaderMap, status: StatusCode, body: Bytes) -> Response {
    headers.clear();
    build(headers, status, "application/json", body.into())
}

fn build(
    mut headers: HeaderMap,
    status: StatusCode,
    content_type: &'static str,
    body: Body,
) -> Response {
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    if matches!(
        status,
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
    ) {
        headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
    }
    let mut response = Response::new(body);
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    response
}

pub(super) fn json(status: StatusCode, body: impl Into<Body>) -> Response {
    with_type(status, "application/json", body)
}

/// For a page that differs by caller.
pub(super) fn uncached(mut response: Response) -> Response {
    response
        .headers_mut()
        .insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// A JSON-RPC error with no id, for a request whose body has not been read.
pub(super) fn refusal(status: StatusCode, why: impl Into<String>) -> Response {
    json(
        status,
        RpcError::refusal(status.as_u16(), why).reply(None).json,
    )
}

pub(super) fn error(error: &RpcError) -> Response {
    json(status_of(error.verdict), error.reply(None).json)
}

pub(super) fn method_not_allowed(allowed: &'static str) -> Response {
    let mut response = refusal(
        StatusCode::METHOD_NOT_ALLOWED,
        format!("This route takes {allowed}."),
    );
    response
        .headers_mut()
        .insert(header::ALLOW, HeaderValue::from_static(allowed));
    response
}

pub(super) fn accepted() -> Response {
    let mut response = Response::new(Body::empty());
    *response.status_mut() = StatusCode::ACCEPTED;
    response
}

pub(super) fn status_of(verdict: Verdict) -> StatusCode {
    match verdict {
        Verdict::Answered => StatusCode::OK,
        Verdict::Malformed => StatusCode::BAD_REQUEST,
        Verdict::NoSuchMethod => StatusCode::NOT_FOUND,
        Verdict::Denied { .. } => StatusCode::FORBIDDEN,
        Verdict::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Verdict::TooSlow => StatusCode::REQUEST_TIMEOUT,
        Verdict::RateLimited => StatusCode::TOO_MANY_REQUESTS,
        Verdict::Busy => StatusCode::SERVICE_UNAVAILABLE,
    }
}
