//! Takes one request of the local user to the server, or answers it with why there is none.

use std::sync::Arc;

use axum::{
    Extension,
    body::{Body, to_bytes},
    extract::{Request, State},
    http::{HeaderValue, Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use serde_json::Value;
use tokio::sync::broadcast;

use super::{
    listener,
    upstream::{ClientRequest, SendError, is_event_stream},
};
use crate::dev::{
    message::{INTERRUPTED, LISTEN, Message, UNREACHABLE},
    process::Version,
    supervisor::{Destination, Supervisor},
};

/// It bounds only what is held here. The server applies its own limit.
const MAX_BODY_BYTES: usize = 256 * 1024 * 1024;
const MAX_CONNECTION_ATTEMPTS: usize = 2;
const MAX_UNREAD_CANCELLATIONS: usize = 1024;

/// What the client asked for, before the request was routed to [`forward`].
#[derive(Clone)]
pub struct ClientUri(pub Uri);

/// A 2025 client's session, and the id of one of its requests.
type RequestKey = (HeaderValue, Value);

pub struct Proxy {
    supervisor: Supervisor,
    cancellations: broadcast::Sender<RequestKey>,
}

impl Proxy {
    pub fn new(supervisor: Supervisor) -> Self {
        Self {
            supervisor,
            cancellations: broadcast::Sender::new(MAX_UNREAD_CANCELLATIONS),
        }
    }

    async fn respond(&self, request: ClientRequest) -> Response {
        let is_for_mcp = request.is_for_mcp();
        let message = Message::parse(if is_for_mcp { &request.body } else { b"" });
        let key = |id: Option<&Value>| {
            Some((request.headers.get("mcp-session-id")?.clone(), id?.clone()))
        };
        if let Some(key) = key(message.cancelled_id()) {
            let _ = self.cancellations.send(key);
        }
        // These are for a call that is running, which a build does not stop.
        if message.is_reply() || message.cancelled_id().is_some() {
            let server = self.supervisor.server.borrow().clone();
            if let Some(server) = server
                && let Ok(response) = request.send_to(&server).await
            {
                return response;
            }
            return StatusCode::ACCEPTED.into_response();
        }

        for _ in 0..MAX_CONNECTION_ATTEMPTS {
            let Some(Destination { server, failure }) = self.hold(key(message.id())).await else {
                return StatusCode::ACCEPTED.into_response();
            };
            let server = server.filter(|server| is_for_mcp || server.version != Version::StandIn);
            let Some(server) = server.filter(|_| failure.is_none() || !message.is_call()) else {
                return fail(
                    &request,
                    &message,
                    failure.as_deref().unwrap_or(UNREACHABLE),
                );
            };
            let listens =
                is_for_mcp && (request.method == Method::GET || message.method() == LISTEN);
            match request.send_to(&server).await {
                Ok(response) if listens && is_event_stream(&response) => {
                    let supervisor = self.supervisor.clone();
                    return response
                        .map(|body| listener::keep_open(body, request, server, supervisor));
                }
                Ok(response) => return response,
                Err(SendError::Interrupted) => return fail(&request, &message, INTERRUPTED),
                // It has crashed, and the supervisor starts it again once it has seen that.
                Err(SendError::NotSent) => server.await_exit().await,
            }
        }
        fail(&request, &message, UNREACHABLE)
    }

    /// Waits for any build. `None` means that the client has cancelled the request meanwhile. A 2026
    /// client does that by hanging up, which drops this future.
    async fn hold(&self, key: Option<RequestKey>) -> Option<Destination> {
        let mut cancellations = self.cancellations.subscribe();
        let cancelled = async { while cancellations.recv().await.ok() != key {} };
        tokio::select! {
            biased;
            () = cancelled, if key.is_some() => None,
            destination = self.supervisor.destination() => destination.ok(),
        }
    }
}

pub async fn forward(
    State(proxy): State<Arc<Proxy>>,
    Extension(ClientUri(uri)): Extension<ClientUri>,
    request: Request,
) -> Response {
    let (head, body) = request.into_parts();
    let Ok(body) = to_bytes(body, MAX_BODY_BYTES).await else {
        return (
            StatusCode::BAD_REQUEST,
            "The body is too large, or did not arrive whole.",
        )
            .into_response();
    };
    let request = ClientRequest {
        method: head.method,
        uri,
        headers: head.headers,
        body,
    };
    proxy.respond(request).await
}

fn fail(request: &ClientRequest, message: &Message, why: &str) -> Response {
    let mut response = if message.has_requests() {
        let body = Body::from(message.failure(why).to_string());
        ([(header::CONTENT_TYPE, "application/json")], body).into_response()
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, why.to_owned()).into_response()
    };
    // The origin has passed the check, and its page could not read the reply without this.
    if let Some(origin) = request.headers.get(header::ORIGIN) {
        (response.headers_mut()).insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
    }
    response
}
