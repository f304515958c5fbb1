//! Sends a client's request to a server.

use axum::{
    body::{Body, Bytes},
    http::{HeaderMap, HeaderValue, Method, Request, Response, Uri, header},
};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use crate::dev::process::{Process, Version};

/// The headers that describe one connection, and not the message.
const HOP_BY_HOP: [&str; 5] = [
    "connection",
    "expect",
    "keep-alive",
    "transfer-encoding",
    "upgrade",
];

pub struct ClientRequest {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub enum SendError {
    /// The server has none of the request.
    NotSent,
    Interrupted,
}

impl ClientRequest {
    pub fn is_for_mcp(&self) -> bool {
        self.uri.path().trim_end_matches('/').ends_with("/mcp")
    }

    /// Each request gets a connection of its own. A pool would retry on one that has gone stale, and
    /// its idle connections would delay the server's shutdown.
    pub async fn send_to(&self, server: &Process) -> Result<Response<Body>, SendError> {
        let mut request = Request::new(Body::from(self.body.clone()));
        *request.method_mut() = self.method.clone();
        *request.uri_mut() = match server.version {
            // It has none of the user's domains, nor their base path.
            Version::StandIn => Uri::from_static("/mcp"),
            Version::Build(_) => self.uri.clone(),
        };
        let headers = request.headers_mut();
        headers.clone_from(&self.headers);
        remove_hop_by_hop(headers);
        headers.insert(header::CONNECTION, HeaderValue::from_static("close"));

        let stream = TcpStream::connect(server.address()).await;
        let stream = stream.map_err(|_| SendError::NotSent)?;
        let _ = stream.set_nodelay(true);
        let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await;
        let (mut sender, connection) = handshake.map_err(|_| SendError::NotSent)?;
        tokio::spawn(connection);
        let response = sender.send_request(request).await;
        let mut response = response.map_err(|_| SendError::Interrupted)?;
        remove_hop_by_hop(response.headers_mut());
        Ok(response.map(Body::new))
    }
}

fn remove_hop_by_hop(headers: &mut HeaderMap) {
    for name in HOP_BY_HOP {
        headers.remove(name);
    }
}

pub fn is_event_stream(response: &Response<Body>) -> bool {
    let kind = response.headers().get(header::CONTENT_TYPE);
    kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
}
