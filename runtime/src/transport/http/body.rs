//! Reads a request's body within the limits of size, time and memory.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderMap, header};
use tokio::time::Instant;

use super::IncomingBody;
use crate::{
    call::{Lease, before},
    protocol::{Limits, RpcError, Verdict},
};

pub(super) async fn read(
    body: impl IncomingBody,
    headers: &HeaderMap,
    limits: &Limits,
    timeout: Duration,
    lease: &mut Option<Lease>,
) -> Result<Bytes, RpcError> {
    let declared = match body.size_hint().exact() {
        Some(length) => length,
        None => headers
            .get(header::CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse().ok())
            .unwrap_or(0),
    };
    limits.check_length(usize::try_from(declared).unwrap_or(usize::MAX))?;
    let read = before(
        || Instant::now() + timeout,
        pin!(collect(body, limits, lease)),
    )
    .await;
    read.unwrap_or_else(|| {
        let message =
            format!("The body did not arrive within {timeout:?} (MCP_BODY_TIMEOUT_SECS).");
        Err(RpcError::new(408, Verdict::TooSlow, message))
    })
}

/// Memory is charged as bytes arrive, so a client cannot claim the budget by only announcing them.
async fn collect(
    mut body: impl IncomingBody,
    limits: &Limits,
    lease: &mut Option<Lease>,
) -> Result<Bytes, RpcError> {
    let mut whole = Vec::new();
    while let Some(frame) = poll_fn(|cx| Pin::new(&mut body).poll_frame(cx)).await {
        let frame = frame.map_err(|_| RpcError::invalid_request("The body was cut off."))?;
        let Ok(chunk) = frame.into_data() else {
            continue;
        };
        let length = whole.len() + chunk.len();
        limits.admit_bytes(length, lease)?;
        if whole.is_empty() && body.is_end_stream() {
            return Ok(chunk);
        }
        whole.extend_from_slice(&chunk);
    }
    Ok(whole.into())
}
