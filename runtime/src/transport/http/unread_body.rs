//! Keeps a connection usable when a request is answered before its body has been read, as a 401 is.
//!
//! hyper closes such a connection without saying so, and the client's retry is lost on it. So the rest
//! of the body is read and discarded while the reply goes out. Where that is not worth doing, the
//! reply says `Connection: close`, and the client retries on a new connection.

use std::{
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::response::Response;
use bytes::Bytes;
use futures_util::FutureExt;
use http::{HeaderValue, StatusCode, Version, header, request::Parts};
use http_body::{Body, Frame, SizeHint};
use toolrack_core::platform::{Handle, timeout};

use super::{
    app::App,
    body::{IncomingBody, declared_length},
    remote::Remote,
};

/// A client that has been refused may never send the rest, and a shutdown waits for its connection.
const STALL_TIMEOUT: Duration = Duration::from_secs(5);

/// What becomes of one request's body if nobody reads it.
#[derive(Clone, Copy)]
pub(super) struct Unread {
    /// False where something else sees to the connection.
    manages_connection: bool,
    is_chunked: bool,
    is_discarded: bool,
    max_bytes: usize,
    timeout: Duration,
}

/// A request's body that reads itself to its end when it is dropped. It keeps `guard` until then.
pub(super) struct DiscardOnDrop<B: IncomingBody, G: Send + Unpin + 'static> {
    rest: Option<(B, G)>,
    unread: Unread,
}

impl Unread {
    pub fn of(head: &Parts, body: &impl IncomingBody, app: &App) -> Self {
        let max_bytes = app.driver.pipeline.limits.body_bytes;
        let length = declared_length(body, &head.headers);
        let is_too_large = length.is_some_and(|length| length > max_bytes as u64);
        // Such a client waits to be asked for its body, and may never send it.
        let asks_first = head.headers.contains_key(header::EXPECT);
        // HTTP/2 ends only the one stream, and a Worker's host keeps its connections to itself. A
        // request that our own listener passes to a router has been seen to there.
        let manages_connection = head.version < Version::HTTP_2
            && !cfg!(target_family = "wasm")
            && head.extensions.get::<Remote>().is_none();
        Self {
            manages_connection,
            is_chunked: length.is_none(),
            is_discarded: manages_connection && !is_too_large && !asks_first,
            max_bytes,
            timeout: app.config.body_timeout,
        }
    }

    pub fn wrap<B: IncomingBody, G: Send + Unpin>(self, body: B, guard: G) -> DiscardOnDrop<B, G> {
        DiscardOnDrop {
            rest: Some((body, guard)),
            unread: self,
        }
    }

    /// Says so if this response is a refusal after which the connection may close.
    pub fn announce(self, response: &mut Response) {
        let status = response.status();
        let may_close = status == StatusCode::REQUEST_TIMEOUT
            || (status == StatusCode::PAYLOAD_TOO_LARGE && self.is_chunked)
            || (status.as_u16() >= 300 && !self.is_discarded);
        if self.manages_connection && may_close {
            (response.headers_mut()).insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
    }
}

impl<B: IncomingBody, G: Send + Unpin> Body for DiscardOnDrop<B, G> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let Some((body, _)) = &mut self.rest else {
            return Poll::Ready(None);
        };
        let frame = ready!(Pin::new(body).poll_frame(cx));
        if !matches!(frame, Some(Ok(_))) {
            self.rest = None;
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        (self.rest.as_ref()).is_none_or(|(body, _)| body.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        (self.rest.as_ref()).map_or(SizeHint::with_exact(0), |(body, _)| body.size_hint())
    }
}

impl<B: IncomingBody, G: Send + Unpin> Drop for DiscardOnDrop<B, G> {
    fn drop(&mut self) {
        if self.unread.is_discarded
            && !self.is_end_stream()
            && let Some((body, guard)) = self.rest.take()
            && let Ok(runtime) = Handle::try_current()
        {
            let unread = self.unread;
            let discarding = async move {
                let _ = timeout(unread.timeout, discard(body, unread.max_bytes)).await;
                drop(guard);
            };
            runtime.spawn(discarding.boxed());
        }
    }
}

async fn discard(mut body: impl IncomingBody, max_bytes: usize) {
    let mut discarded = 0;
    while discarded <= max_bytes {
        let next = poll_fn(|cx| Pin::new(&mut body).poll_frame(cx));
        let Ok(Some(Ok(frame))) = timeout(STALL_TIMEOUT, next).await else {
            return;
        };
        discarded += frame.data_ref().map_or(0, Bytes::len);
    }
}
