//! Keeps a connection usable when a request is answered before its body has been read, as a 401 is.
//!
//! hyper closes such a connection without saying so, and the client's retry is lost on it. So the rest
//! of the body is read and discarded while the reply goes out. Where that is not worth doing, the
//! reply says `Connection: close`, and the client retries on a new connection.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::response::Response;
use bytes::Bytes;
use futures_util::FutureExt;
use http::{HeaderValue, StatusCode, Version, header, request::Parts};
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;
use toolrack_core::platform::{Handle, timeout};

use super::{
    app::App,
    body::{IncomingBody, declared_length},
    connection_info::ConnectionInfo,
};

/// A client that has been refused may never send the rest, and a shutdown waits for its connection.
const STALL_TIMEOUT: Duration = Duration::from_secs(5);

/// What becomes of one request's body if nobody reads it.
#[derive(Clone, Copy)]
pub(super) struct UnreadBodyPolicy {
    /// False if the connection is not at risk, or an outer wrapper already protects it.
    manages_connection: bool,
    is_chunked: bool,
    is_discarded: bool,
    max_bytes: usize,
    timeout: Duration,
}

/// A request's body that reads itself to its end when it is dropped.
pub(super) struct DiscardOnDrop<B: IncomingBody> {
    rest: Option<B>,
    policy: UnreadBodyPolicy,
}

impl UnreadBodyPolicy {
    pub fn of(head: &Parts, body: &impl IncomingBody, app: &App) -> Self {
        let max_bytes = app.driver.pipeline.limits.body_bytes;
        let length = declared_length(body, &head.headers);
        let is_too_large = length.is_some_and(|length| length > max_bytes as u64);
        // Such a client waits to be asked for its body, and may never send it.
        let expects_continue = head.headers.contains_key(header::EXPECT);
        // HTTP/2 ends only the one stream, and a Worker's host keeps its connections to itself. A
        // request with a `ConnectionInfo` comes from our own listener, which has wrapped its body already.
        let manages_connection = head.version < Version::HTTP_2
            && !cfg!(target_family = "wasm")
            && head.extensions.get::<ConnectionInfo>().is_none();
        Self {
            manages_connection,
            is_chunked: length.is_none(),
            is_discarded: manages_connection && !is_too_large && !expects_continue,
            max_bytes,
            timeout: app.config.body_timeout,
        }
    }

    pub fn wrap<B: IncomingBody>(self, body: B) -> DiscardOnDrop<B> {
        DiscardOnDrop {
            rest: Some(body),
            policy: self,
        }
    }

    /// Adds `Connection: close` to a refusal whose request's body will not be read to its end.
    pub fn announce_close(self, response: &mut Response) {
        let status = response.status();
        let may_close = status == StatusCode::REQUEST_TIMEOUT
            || (status == StatusCode::PAYLOAD_TOO_LARGE && self.is_chunked)
            || (status.as_u16() >= 300 && !self.is_discarded);
        if self.manages_connection && may_close {
            let close = HeaderValue::from_static("close");
            response.headers_mut().insert(header::CONNECTION, close);
        }
    }
}

impl<B: IncomingBody> Body for DiscardOnDrop<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let Some(body) = &mut self.rest else {
            return Poll::Ready(None);
        };
        let frame = ready!(Pin::new(body).poll_frame(cx));
        if !matches!(frame, Some(Ok(_))) {
            self.rest = None;
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.rest.as_ref().is_none_or(B::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.rest
            .as_ref()
            .map_or(SizeHint::with_exact(0), B::size_hint)
    }
}

impl<B: IncomingBody> Drop for DiscardOnDrop<B> {
    fn drop(&mut self) {
        if self.policy.is_discarded
            && !self.is_end_stream()
            && let Some(body) = self.rest.take()
            && let Ok(runtime) = Handle::try_current()
        {
            let policy = self.policy;
            let discarding = async move {
                let _ = timeout(policy.timeout, discard(body, policy.max_bytes)).await;
            };
            runtime.spawn(discarding.boxed());
        }
    }
}

async fn discard(mut body: impl IncomingBody, max_bytes: usize) {
    let mut discarded = 0;
    while discarded <= max_bytes {
        let Ok(Some(Ok(frame))) = timeout(STALL_TIMEOUT, body.frame()).await else {
            return;
        };
        discarded += frame.data_ref().map_or(0, Bytes::len);
    }
}
