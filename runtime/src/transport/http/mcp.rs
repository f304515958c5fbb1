//! `/mcp` and `/<domain>/mcp`.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use http::{HeaderMap, HeaderName, StatusCode, header, request::Parts};
use toolrack_core::{
    Caller,
    extension::{Endpoint, RpcError},
    internal::{Frame, Handled, Peer, QuotaKey, Session},
};

use super::{
    app::App,
    body::{self, IncomingBody},
    connection_info::ConnectionInfo,
    response,
};

pub(super) static SESSION: HeaderName = HeaderName::from_static("mcp-session-id");

/// A larger body counts against its caller's rate before it is read, whatever it holds. A smaller one
/// is parsed first, so that a refusal has the request's id, and a cancellation always gets through.
const MAX_SMALL_BODY_BYTES: u64 = 16 * 1024;

pub(super) async fn post(
    app: &App,
    endpoint: Arc<Endpoint>,
    head: Arc<Parts>,
    body: impl IncomingBody,
    remote: ConnectionInfo,
) -> Response {
    let limits = &app.driver.pipeline.limits;
    let caller = match app.config.auth.admit(&head, remote, &endpoint).await {
        Ok(caller) => caller,
        Err(error) => return app.refuse_credentials(error, &endpoint),
    };
    // A page of another site could send any other type without a CORS preflight.
    if !is_json(&head.headers) {
        let why = "Send Content-Type: application/json.";
        return app.refuse(&caller, RpcError::with_http_status(415, why));
    }
    if is_compressed(&head.headers) {
        let why = "Send the body without a Content-Encoding: the server decompresses nothing.";
        let refusal = app.refuse(&caller, RpcError::with_http_status(415, why));
        return ([(header::ACCEPT_ENCODING, "identity")], refusal).into_response();
    }
    // These come before the limits, whose refusals tell the client that it may safely try again.
    if let Err(error) = app.config.checks.iter().try_for_each(|check| check(&head)) {
        return app.refuse(&caller, error);
    }
    let quota = app.quota(&caller, &head, remote);
    let length = body::declared_length(&body, &head.headers);
    let is_large = length.is_none_or(|length| length > MAX_SMALL_BODY_BYTES);
    if is_large && let Err(error) = limits.admit_requests(quota, 1) {
        return app.refuse(&caller, error);
    }
    let mut memory = limits.memory(quota);
    let bytes = match body::read(body, length, limits, app.config.body_timeout, &mut memory).await {
        Ok(bytes) => bytes,
        Err(error) => return app.refuse(&caller, error),
    };
    let mut peer = peer_of(caller, quota, head);
    peer.has_spent_rate = is_large;
    let session_id = peer.session.id;
    // The block drops the bytes and the `Handled` before the wait, so that the future holds neither.
    let reply = 'reply: {
        let mut exchange = match app.driver.receive(&{ bytes }, &mut peer, &endpoint, memory) {
            Handled::Accepted => return StatusCode::ACCEPTED.into_response(),
            Handled::Ready(reply) => break 'reply reply,
            Handled::Pending(exchange) => exchange,
        };
        match exchange.next_or_keep_alive().await {
            Frame::Reply(reply) => reply,
            Frame::Cancelled if !peer.streams => return StatusCode::ACCEPTED.into_response(),
            first => return response::streamed(first, exchange, peer.streams),
        }
    };
    if reply.json.is_empty() {
        return StatusCode::ACCEPTED.into_response();
    }
    let mut response = app.respond(reply, &peer.caller, &endpoint, None);
    if peer.session.id != session_id
        && let Some(Ok(token)) = peer.session.token().map(TryInto::try_into)
    {
        response.headers_mut().insert(&SESSION, token);
    }
    response
}

/// Opens the stream on which a 2025 session hears of changes.
pub(super) async fn get(
    app: &App,
    endpoint: Arc<Endpoint>,
    head: Arc<Parts>,
    remote: ConnectionInfo,
) -> Response {
    let no_stream = |why| response::method_not_allowed("POST", why);
    if !head.headers.contains_key(&SESSION) || !accepts_events(&head.headers) {
        return no_stream(
            "This route takes POST. It speaks Streamable HTTP, and not the older HTTP+SSE transport: set the client's transport to `http` or `streamable-http`.",
        );
    }
    let caller = match app.config.auth.admit(&head, remote, &endpoint).await {
        Ok(caller) => caller,
        Err(error) => return app.refuse_credentials(error, &endpoint),
    };
    let quota = app.quota(&caller, &head, remote);
    let peer = peer_of(caller, quota, head);
    match app.driver.standing_stream(&peer, &endpoint) {
        Some(Ok(exchange)) => response::streamed(Frame::KeepAlive, exchange, true),
        Some(Err(error)) => app.refuse(&peer.caller, error),
        None => no_stream("This route takes POST. It has no changes to stream to this session."),
    }
}

fn peer_of(caller: Caller, quota: QuotaKey, head: Arc<Parts>) -> Peer {
    Peer {
        caller,
        quota,
        streams: accepts_events(&head.headers),
        listens: true,
        has_spent_rate: false,
        is_in_process: false,
        is_test: false,
        has_timeout: true,
        mirrors: true,
        session: Session::carried(head.headers.get(&SESSION).and_then(|id| id.to_str().ok())),
        http: Some(head),
    }
}

fn is_json(headers: &HeaderMap) -> bool {
    let content_type = headers.get(header::CONTENT_TYPE);
    let essence = content_type.and_then(|it| it.as_bytes().split(|&byte| byte == b';').next());
    essence.is_some_and(|it| it.trim_ascii().eq_ignore_ascii_case(b"application/json"))
}

fn is_compressed(headers: &HeaderMap) -> bool {
    let mut codings = headers.get_all(header::CONTENT_ENCODING).iter();
    codings
        .any(|coding| !(coding.is_empty() || coding.as_bytes().eq_ignore_ascii_case(b"identity")))
}

/// Only a client that names event streams gets one; `*/*` gets JSON.
fn accepts_events(headers: &HeaderMap) -> bool {
    let events = b"text/event-stream";
    headers.get_all(header::ACCEPT).iter().any(|value| {
        let mut parts = value.as_bytes().windows(events.len());
        // Clients put it last, so the search starts at the end.
        parts
            .rfind(|part| part == events || part.eq_ignore_ascii_case(events))
            .is_some()
    })
}
