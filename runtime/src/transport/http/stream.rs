//! The body of a reply that does not come at once.

use std::convert::Infallible;

use axum::{body::Body, response::Response};
use bytes::Bytes;
use futures_util::stream;
use http::{HeaderValue, StatusCode};
use toolrack_core::internal::{Frame, ReplyStream, to_single_line};

use super::response;

/// Without `events`, the body is the JSON reply after some blank space.
pub(super) fn respond(first: Frame, rest: ReplyStream, events: bool) -> Response {
    let event = move |json| match events {
        true => [b"event: message\ndata: ", &*to_single_line(json), b"\n\n"].concat(),
        false => json,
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
    (response.headers_mut()).insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}
