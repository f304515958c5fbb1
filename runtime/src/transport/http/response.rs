//! Builds HTTP responses.

use std::{convert::Infallible, future::poll_fn, mem::take, task::Poll};

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures_util::stream;
use http::{HeaderValue, StatusCode, header};
use http_body::Body as _;
use toolrack_core::{
    extension::RpcError,
    internal::{Frame, Reply, ReplyStream, to_single_line},
};

const JSON: &str = "application/json";
/// A larger response is sent without yielding, or every connection could hold one at the same time.
const MAX_YIELDING_BYTES: u64 = 32 * 1024;

fn with_type(status: StatusCode, content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    if let StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE = status {
        headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
    }
    response
}

pub(super) fn json(status: StatusCode, body: impl Into<Body>) -> Response {
    with_type(status, JSON, body)
}

pub(super) fn of(reply: Reply) -> Response {
    let mut response = json(status_of(&reply), hold(reply.json, reply.memory));
    if reply.retry_after_secs > 1 {
        let seconds = reply.retry_after_secs.into();
        response.headers_mut().insert(header::RETRY_AFTER, seconds);
    }
    response
}

/// Keeps a large reply counted against the memory budget until it has been written.
fn hold(json: Vec<u8>, memory: Option<Box<dyn Send + Sync>>) -> Bytes {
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

pub(super) fn status_of(reply: &Reply) -> StatusCode {
    StatusCode::from_u16(reply.status).expect("a reply has a valid status")
}

/// Keeps caches from storing a response that differs by caller.
pub(super) fn uncached(response: Response) -> Response {
    ([(header::CACHE_CONTROL, "no-store")], response).into_response()
}

pub(super) fn method_not_allowed(allowed: &str, why: &str) -> Response {
    let response = of(RpcError::with_http_status(405, why).reply(None));
    ([(header::ALLOW, allowed)], response).into_response()
}

/// Lets the other tasks of this thread run before a small response is sent. A busy thread then handles
/// all the requests that are waiting, and sends their responses afterwards, so that its code and the
/// kernel's do not keep pushing each other out of the processor's cache.
///
/// tokio's `yield_now` would hide the task from idle threads, and a tool might block this one.
pub(super) fn yield_before_sending(response: &Response) -> impl Future<Output = ()> + use<> {
    let size = response.body().size_hint().exact();
    let mut must_yield = size.is_some_and(|size| size <= MAX_YIELDING_BYTES);
    poll_fn(move |cx| {
        if take(&mut must_yield) {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(())
    })
}

/// Streams a reply that is not ready at once. With `events`, the body is server-sent events.
/// Otherwise it is the JSON reply, after a blank line for each keep-alive.
pub(super) fn streamed(first: Frame, rest: ReplyStream, events: bool) -> Response {
    let event = move |json| {
        if events {
            [b"event: message\ndata: ", &*to_single_line(json), b"\n\n"].concat()
        } else {
            json
        }
    };
    let chunks = stream::unfold(Some((Some(first), rest)), move |state| async move {
        let (first, mut rest) = state?;
        let frame = match first {
            Some(first) => first,
            None => rest.next_or_keep_alive().await,
        };
        let (chunk, rest) = match frame {
            Frame::Message(json) => (event(json).into(), Some(rest)),
            Frame::KeepAlive => (
                Bytes::from_static(if events { b":\n\n" } else { b"\n" }),
                Some(rest),
            ),
            Frame::Reply(reply) => (hold(event(reply.json), reply.memory), None),
            Frame::Cancelled => return None,
        };
        Some((Ok::<_, Infallible>(chunk), rest.map(|rest| (None, rest))))
    });
    let content_type = if events { "text/event-stream" } else { JSON };
    let response = with_type(StatusCode::OK, content_type, Body::from_stream(chunks));
    // nginx would otherwise hold the events back.
    ([("x-accel-buffering", "no")], uncached(response)).into_response()
}
