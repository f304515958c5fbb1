//! Reads a request's body within the limits of size, time and memory.

use std::{io, pin::pin, time::Duration};

use axum::{BoxError, body::Body};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::{HeaderMap, header};
use http_body::Body as _;
use http_body_util::BodyExt;
use toolrack_core::{
    Refusal,
    extension::RpcError,
    internal::{Limiter, Permit},
    platform::{Instant, timeout},
    util::with_deadline,
};

/// A request's body, from hyper or from axum.
pub(super) trait IncomingBody:
    http_body::Body<Data = Bytes, Error: Into<BoxError> + Send> + Unpin + Send + 'static
{
}

impl<B: http_body::Body<Data = Bytes, Error: Into<BoxError> + Send> + Unpin + Send + 'static>
    IncomingBody for B
{
}

/// `None` if the body comes in chunks.
pub(super) fn declared_length(body: &impl http_body::Body, headers: &HeaderMap) -> Option<u64> {
    body.size_hint().exact().or_else(|| {
        let length = headers.get(header::CONTENT_LENGTH)?;
        length.to_str().ok()?.parse().ok()
    })
}

pub(super) async fn read(
    body: impl IncomingBody,
    declared_length: Option<u64>,
    limits: &Limiter,
    timeout: Duration,
    memory: &mut Permit,
) -> Result<Bytes, RpcError> {
    limits.check_length(usize::try_from(declared_length.unwrap_or(0)).unwrap_or(usize::MAX))?;
    let read = with_deadline(
        || Instant::now() + timeout,
        pin!(collect(body, limits, memory)),
    )
    .await;
    read.unwrap_or_else(|| {
        let message =
            format!("The body did not arrive within {timeout:?} (MCP_BODY_TIMEOUT_SECS).");
        Err(RpcError::refused(Refusal::TooSlow, message))
    })
}

/// Memory is charged as bytes arrive, so a client cannot claim the budget by only announcing them.
async fn collect(
    mut body: impl IncomingBody,
    limits: &Limiter,
    memory: &mut Permit,
) -> Result<Bytes, RpcError> {
    let mut whole = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| RpcError::invalid_request("The body was cut off."))?;
        let Ok(chunk) = frame.into_data() else {
            continue;
        };
        let length = whole.len() + chunk.len();
        limits.admit_bytes(length, memory)?;
        if whole.is_empty() && body.is_end_stream() {
            return Ok(chunk);
        }
        whole.extend_from_slice(&chunk);
    }
    Ok(whole.into())
}

/// Fails a body that stalls. The user's own routes may take long uploads, so the whole has no deadline.
pub(super) fn timed(body: Body, stall_timeout: Duration) -> Body {
    if body.is_end_stream() {
        return body;
    }
    Body::from_stream(chunks(body, stall_timeout))
}

/// A body as it arrives, with an error if it stalls.
pub(super) fn chunks(body: Body, stall_timeout: Duration) -> impl Stream<Item = io::Result<Bytes>> {
    stream::unfold(body.into_data_stream(), move |mut chunks| async move {
        let chunk = match timeout(stall_timeout, chunks.next()).await {
            Ok(chunk) => chunk?.map_err(|error| io::Error::other(error.into_inner())),
            Err(_) => {
                let why = "the body stalled (MCP_BODY_TIMEOUT_SECS)";
                Err(io::Error::new(io::ErrorKind::TimedOut, why))
            }
        };
        Some((chunk, chunks))
    })
}
