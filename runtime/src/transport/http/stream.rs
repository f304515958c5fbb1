//! Streams a response whose reply is not ready at once.

use std::convert::Infallible;

use axum::{body::Body, response::Response};
use bytes::Bytes;
use futures_util::stream;
use http::{HeaderValue, StatusCode};
use toolrack_core::internal::{Frame, ReplyStream, to_single_line};

use super::response;

/// With `events`, the body is server-sent events. Otherwise it is the JSON reply, after a blank line
/// for each keep-alive.
pub(super) fn respond(first: Frame, rest: ReplyStream, events: bool) -> Response {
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
            Frame::Reply(reply) => (response::hold(event(reply.json), reply.memory), None),
            Frame::Cancelled => return None,
        };
        Some((Ok::<_, Infallible>(chunk), rest.map(|rest| (None, rest))))
    });
    let content_type = if events {
        "text/event-stream"
    } else {
        "application/json"
    };
    let response = response::with_type(StatusCode::OK, content_type, Body::from_stream(chunks));
    let mut response = response::uncached(response);
    // nginx would otherwise hold the events back.
    let no = HeaderValue::from_static("no");
    response.headers_mut().insert("x-accel-buffering", no);
    response
}
