use axum::{body::Body, response::Response};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use toolrack_core::{extension::RpcError, internal::Reply};

const JSON: &str = "application/json";

pub(super) fn with_type(
    status: StatusCode,
    content_type: &'static str,
    body: impl Into<Body>,
) -> Response {
    build(HeaderMap::new(), status, content_type, body.into())
}

/// The response for a reply, in the memory of its request's headers. hyper then parses the next
/// request into that, so a connection allocates its map once.
pub(super) fn reusing(mut headers: HeaderMap, reply: Reply) -> Response {
    headers.clear();
    let status = status_of(&reply);
    let mut response = build(headers, status, JSON, hold(reply.json, reply.memory).into());
    if reply.retry_after_secs > 1 {
        (response.headers_mut()).insert(header::RETRY_AFTER, reply.retry_after_secs.into());
    }
    response
}

/// Keeps a large reply counted against the memory budget until it has been written.
pub(super) fn hold(json: Vec<u8>, memory: Option<Box<dyn Send + Sync>>) -> Bytes {
    struct Held {
        json: Vec<u8>,
        _memory: Box<dyn Send + Sync>,
    }

    impl AsRef<[u8]> for Held {
        fn as_ref(&self) -> &[u8] {
            &self.json
        }
    }

    match memory {
        Some(_memory) => Bytes::from_owner(Held { json, _memory }),
        None => json.into(),
    }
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
    reusing(HeaderMap::new(), reply)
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
    let mut response = of(RpcError::with_http_status(405, why).reply(None));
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
