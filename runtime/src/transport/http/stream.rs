//! Delivers the answer to a running request: as one JSON body if it can, and as a stream once the
//! call has something to say or has been silent for too long.

use std::{
    convert::Infallible,
    future::poll_fn,
    pin::pin,
    task::{Context, Poll},
    time::Duration,
};

use axum::{body::Body, response::Response};
use bytes::Bytes;
use futures_util::{future::BoxFuture, stream};
use http::{HeaderValue, StatusCode};
use tokio::{runtime::Handle, time::Instant};

use super::response;
use crate::{
    call::{Lease, before},
    protocol::{Dispatched, Exchange, Frame, Reply, Verdict, answer_batch},
};

/// Holds its source until the reply has been taken.
pub(super) struct Answer {
    source: Option<Source>,
    /// The memory of a large request, which is in use for as long as its call runs.
    lease: Option<Lease>,
}

#[expect(
    clippy::large_enum_variant,
    reason = "a box would cost a call an allocation"
)]
enum Source {
    One(Exchange),
    Batch(BoxFuture<'static, Vec<u8>>),
}

#[expect(
    clippy::large_enum_variant,
    reason = "a box would cost a call an allocation"
)]
pub(super) enum Delivery {
    Whole(Reply, Option<Lease>),
    Streamed(Streamed),
}

pub(super) struct Streamed {
    answer: Answer,
    /// What ended the wait: a notification, or silence.
    first: Option<Frame>,
    keep_alive: Duration,
}

impl Answer {
    pub fn one(exchange: Exchange) -> Self {
        Self::of(Source::One(exchange))
    }

    pub fn batch(items: Vec<Dispatched>) -> Self {
        Self::of(Source::Batch(Box::pin(answer_batch(items))))
    }

    fn of(source: Source) -> Self {
        Self {
            source: Some(source),
            lease: None,
        }
    }

    pub async fn deliver(mut self, keep_alive: Duration, lease: Option<Lease>) -> Delivery {
        self.lease = lease;
        let first = self.next(keep_alive).await;
        match first {
            Some(Frame::Reply(reply)) => Delivery::Whole(reply, self.lease.take()),
            first => Delivery::Streamed(Streamed {
                answer: self,
                first,
                keep_alive,
            }),
        }
    }

    async fn next(&mut self, patience: Duration) -> Option<Frame> {
        before(
            || Instant::now() + patience,
            pin!(poll_fn(|cx| self.poll_frame(cx))),
        )
        .await
    }

    fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<Frame> {
        let frame = match self.source.as_mut().expect("not polled after its reply") {
            Source::One(exchange) => exchange.poll_frame(cx),
            Source::Batch(replies) => replies.as_mut().poll(cx).map(|json| {
                Frame::Reply(Reply {
                    json,
                    verdict: Verdict::Answered,
                })
            }),
        };
        if let Poll::Ready(Frame::Reply(_)) = frame {
            self.source = None;
        }
        frame
    }
}

/// The client has gone. On 2026-07-28 that cancels the call; the 2025 revisions say it must not.
impl Drop for Answer {
    fn drop(&mut self) {
        let Some(source) = self.source.take() else {
            return;
        };
        let Ok(runtime) = Handle::try_current() else {
            return;
        };
        if matches!(&source, Source::One(exchange) if exchange.revision().is_modern()) {
            return;
        }
        let lease = self.lease.take();
        runtime.spawn(async move {
            match source {
                Source::One(exchange) => drop(exchange.finish().await),
                Source::Batch(replies) => drop(replies.await),
            }
            drop(lease);
        });
    }
}

impl Streamed {
    /// Without `events`, the body is the JSON reply after some whitespace.
    pub fn into_response(self, events: bool) -> Response {
        let Self {
            answer,
            first,
            keep_alive,
        } = self;
        let chunks = stream::unfold(Some((answer, Some(first))), move |state| async move {
            let (mut answer, first) = state?;
            let frame = match first {
                Some(first) => first,
                None => answer.next(keep_alive).await,
            };
            let event = |json: Vec<u8>| {
                if events {
                    [b"event: message\ndata: ", &*json, b"\n\n"].concat()
                } else {
                    json
                }
            };
            let chunk = match frame {
                Some(Frame::Reply(reply)) => {
                    return Some((Ok(hold(event(reply.json), answer.lease.take())), None));
                }
                Some(Frame::Notification(json)) => event(json).into(),
                Some(Frame::Questions { .. }) => {
                    unreachable!("a 2025 client on HTTP has declared no capability")
                }
                None => Bytes::from_static(if events { b":\n\n" } else { b"\n" }),
            };
            Some((Ok::<_, Infallible>(chunk), Some((answer, None))))
        });
        let content_type = if events {
            "text/event-stream"
        } else {
            "application/json"
        };
        let mut response = response::uncached(response::with_type(
            StatusCode::OK,
            content_type,
            Body::from_stream(chunks),
        ));
        response
            .headers_mut()
            .insert("x-accel-buffering", HeaderValue::from_static("no"));
        response
    }
}

/// Keeps a large request's memory accounted for until its reply has been written.
pub(super) fn hold(json: Vec<u8>, lease: Option<Lease>) -> Bytes {
    struct Held {
        json: Vec<u8>,
        _lease: Lease,
    }

    impl AsRef<[u8]> for Held {
        fn as_ref(&self) -> &[u8] {
            &self.json
        }
    }

    match lease {
        Some(lease) => Bytes::from_owner(Held {
            json,
            _lease: lease,
        }),
        None => json.into(),
    }
}
