use axum::{body::Body, response::Response};
use http::{HeaderMap, HeaderValue, StatusCode, header};

use crate::wire::{Reply, RpcError};

const JSON: &str = "application/json";

pub(super) fn with_type(
    status: StatusCode,
    content_type: &'static str,
    body: impl Into<Body>,
) -> Response {
    build(HeaderMap::new(), status, content_type, body.into())
}

/// A JSON response in the memory of a request's headers. hyper then parses the next request into
/// it, so a connection allocates its map once.
pub(super) fn json_reusing(mut headers: HeaderMap, status: StatusCode, body: Body) -> Response {
    headers.clear();
    build(headers, status, JSON, body)
}

fn build(
    headers: HeaderMap,
    status: StatusCode,
    content_type: &'static str,
    body: Body,
) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    if matches!(
        status,
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
    ) {
        headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
    }
    response
}

pub(super) fn json(status: StatusCode, body: impl Into<Body>) -> Response {
    with_type(status, JSON, body)
}

pub(super) fn of(reply: Reply) -> Response {
    json(status_of(&reply), reply.json)
}

pub(super) fn status_of(reply: &Reply) -> StatusCode {
    StatusCode::from_u16(reply.status).expect("one of our own")
}

/// For a page that differs by caller.
pub(super) fn uncached(mut response: Response) -> Response {
    (response.headers_mut()).insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

pub(super) fn method_not_allowed(allowed: &'static str, why: &str) -> Response {
    let mut response = of(RpcError::unfit(405, why).reply(None));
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
