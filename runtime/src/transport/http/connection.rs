//! Serves one connection with hyper, within the limits on slow headers and idleness.
//!
//! hyper has one timeout for both, which runs from the end of a response until the next request's
//! head is complete. The server has two: a long one until the first byte of a request, and a short one
//! from then on. So hyper gets a very short timeout, [`HYPER_TIMEOUT`]. When that expires, hyper hands
//! back the stream and the bytes that it could not parse yet, which show whether a request has begun.
//! [`serve`] then waits under the right limit, and starts hyper again when the client sends more. A
//! connection in steady use stays with hyper, and an idle one holds none of hyper's buffers.
//!
//! hyper's docs do not say that `into_parts` keeps those bytes after a timeout. Its source does so, and
//! the tests of slow headers and of reused connections fail if that changes.
//!
//! After an upgrade, as to a WebSocket, the stream belongs to the user's handler, and `serve` returns.

use std::{
    convert::Infallible, future::pending, net::SocketAddr, pin::Pin, sync::Arc, time::Duration,
};

use axum::{Router, extract::ConnectInfo, response::Response};
use bytes::Bytes;
use http::{HeaderValue, Request, StatusCode, header, request::Parts};
use http_body::Body;
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
    sync::{OwnedSemaphorePermit, Semaphore, watch},
    time::{Instant, timeout, timeout_at},
};
use toolrack_core::{Caller, Refusal, extension::RpcError, internal::Phase};
use tower::ServiceExt;

use super::{
    activity::{Activity, RequestGuard, TrackedBody},
    app::App,
    body::IncomingBody,
    client_io::{ClientStream, FlushedTimer},
    connection_info::ConnectionInfo,
    paths::BuiltInRoute,
    response,
    unread_body::UnreadBodyPolicy,
};

/// How long hyper waits for a request's head before it hands the stream back. The limit on slow
/// headers can start this much later than their first byte.
const HYPER_TIMEOUT: Duration = Duration::from_millis(250);
/// These two are small because thousands of stalled connections can each hold a head and a buffer.
const MAX_HEAD_BYTES: usize = 16 * 1024;
const MAX_BUFFER_BYTES: usize = 32 * 1024;
/// How long the server goes on reading after its last reply.
const LINGER_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a connection over the limit has to show that it is a health probe.
const PROBE_TIMEOUT: Duration = Duration::from_millis(500);

/// What a listener's connections share.
pub(super) struct Service {
    pub app: Arc<App>,
    /// With the user's routes and layers, if there are any.
    pub router: Option<Router>,
    pub is_layered: bool,
    pub header_timeout: Duration,
    pub idle_timeout: Duration,
    /// Upgraded connections cannot be evicted, so they may take only a part of the limit.
    pub upgrades: Arc<Semaphore>,
}

/// What the requests of one connection share.
struct HttpConnection {
    service: Arc<Service>,
    address: SocketAddr,
    remote: ConnectionInfo,
    activity: Arc<Activity>,
}

/// Why a connection takes no more requests.
enum Stop {
    /// Its last reply may still be on its way to the client.
    Finished(ClientStream),
    SlowHeaders(ClientStream),
    /// It was idle or has been upgraded, so there is nothing left to do.
    Released,
}

/// `closing` becomes true when a shutdown takes no further requests.
pub(super) async fn serve(
    service: Arc<Service>,
    tcp: TcpStream,
    address: SocketAddr,
    activity: Arc<Activity>,
    permit: OwnedSemaphorePermit,
    closing: watch::Receiver<bool>,
) {
    let connection = HttpConnection::new(service, &tcp, address, activity);
    let stream = connection.stream(tcp, Some(permit));
    match connection.serve_requests(stream, closing).await {
        Stop::Finished(stream) => close(stream, b"").await,
        Stop::SlowHeaders(stream) => {
            let limit = connection.service.header_timeout;
            let why =
                format!("The headers did not arrive within {limit:?} (MCP_HEADER_TIMEOUT_SECS).");
            let error = RpcError::refused(Refusal::TooSlow, why);
            refuse(&connection.service, stream, error).await;
        }
        Stop::Released => {}
    }
}

/// Answers a connection that is over the limit. A full server is still a healthy one, and must not
/// be restarted for it, so a probe gets its usual answer.
pub(super) async fn serve_over_limit(
    service: Arc<Service>,
    tcp: TcpStream,
    address: SocketAddr,
    limit: usize,
) {
    let mut start = [0; 256];
    let length = timeout(PROBE_TIMEOUT, tcp.peek(&mut start)).await;
    let start = String::from_utf8_lossy(&start[..length.unwrap_or(Ok(0)).unwrap_or(0)]);
    let path = start.split([' ', '?']).nth(1).unwrap_or_default();
    if let Some(BuiltInRoute::Health | BuiltInRoute::Ready) =
        BuiltInRoute::of(path, &service.app.config.base_path)
    {
        let connection = HttpConnection::new(service, &tcp, address, Activity::new());
        let stream = connection.stream(tcp, None);
        let (_sender, mut never) = watch::channel(false);
        let one_request = connection.run_hyper(stream, false, &mut never);
        let _ = timeout(LINGER_TIMEOUT, one_request).await;
        return;
    }
    let why = format!(
        "The server already has {limit} connections (MCP_MAX_CONNECTIONS). Try again shortly."
    );
    refuse(&service, tcp, RpcError::refused(Refusal::Busy, why)).await;
}

impl HttpConnection {
    fn new(
        service: Arc<Service>,
        tcp: &TcpStream,
        address: SocketAddr,
        activity: Arc<Activity>,
    ) -> Self {
        Self {
            remote: service.app.remote(address, tcp.local_addr().ok()),
            service,
            address,
            activity,
        }
    }

    fn stream(&self, tcp: TcpStream, permit: Option<OwnedSemaphorePermit>) -> ClientStream {
        let write_timeout = self.service.app.config.body_timeout;
        ClientStream::new(tcp, write_timeout, self.activity.clone(), permit)
    }

    async fn serve_requests(
        &self,
        mut stream: ClientStream,
        mut closing: watch::Receiver<bool>,
    ) -> Stop {
        // A new connection may be silent only for as long as headers may take.
        let mut deadline = Instant::now() + self.service.header_timeout;
        while Instant::now() < deadline {
            tokio::select! {
                biased;
                readable = timeout_at(deadline, stream.readable()) => if readable.is_err() {
                    break;
                },
                _ = closing.wait_for(|&is_closing| is_closing) => return Stop::Released,
            }
            let had_partial_head = stream.has_partial_head();
            stream = match self.run_hyper(stream, true, &mut closing).await {
                Ok(stream) => stream,
                Err(stop) => return stop,
            };
            let has_served = self.activity.take_new_request();
            if stream.has_partial_head() && (has_served || !had_partial_head) {
                deadline = Instant::now() + self.service.header_timeout;
            } else if has_served {
                deadline = Instant::now() + self.service.idle_timeout.saturating_sub(HYPER_TIMEOUT);
            }
        }
        if stream.has_partial_head() {
            Stop::SlowHeaders(stream)
        } else {
            Stop::Released
        }
    }

    /// Serves requests until none has come for [`HYPER_TIMEOUT`], and then returns the stream.
    async fn run_hyper(
        &self,
        stream: ClientStream,
        keep_alive: bool,
        closing: &mut watch::Receiver<bool>,
    ) -> Result<ClientStream, Stop> {
        // The connection is busy as soon as hyper has a request, even before it polls the response.
        let service = service_fn(|request| self.respond(request, self.activity.begin_request()));
        let mut http = http1::Builder::new()
            .keep_alive(keep_alive)
            .timer(FlushedTimer(self.activity.clone()))
            .header_read_timeout(keep_alive.then_some(HYPER_TIMEOUT))
            .max_header_size(MAX_HEAD_BYTES)
            .max_buf_size(MAX_BUFFER_BYTES)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades();
        let result = tokio::select! {
            biased;
            result = &mut http => Some(result),
            _ = closing.wait_for(|&is_closing| is_closing) => None,
        };
        let has_timed_out = match result {
            Some(result) => result.is_err_and(|error| error.is_timeout()),
            None => {
                Pin::new(&mut http).graceful_shutdown();
                let _ = (&mut http).await;
                false
            }
        };
        let parts = http.into_parts().ok_or(Stop::Released)?;
        let mut stream = parts.io.into_inner();
        if !has_timed_out {
            return Err(Stop::Finished(stream));
        }
        stream.put_back(&parts.read_buf);
        Ok(stream)
    }

    async fn respond(
        &self,
        request: Request<Incoming>,
        guard: Option<RequestGuard>,
    ) -> Result<Response<impl Body<Data = Bytes, Error = axum::Error> + use<>>, Infallible> {
        let Some(guard) = guard else {
            // The connection has been evicted, and its task is about to be aborted.
            return pending().await;
        };
        let app = &self.service.app;
        let (head, body) = request.into_parts();
        let policy = UnreadBodyPolicy::of(&head, &body, app);
        let body = TrackedBody::new(policy.wrap(body), self.activity.clone());
        let mut response = match self.router_for(&head) {
            Some(router) => Box::pin(self.respond_through(router, head, body)).await,
            None => {
                let response = app.handle(Arc::new(head), body, self.remote).await;
                response::yield_before_sending(&response).await;
                response
            }
        };
        policy.announce_close(&mut response);
        // A proxy then retires the connection itself, and sends no request while it is closing.
        let is_upgrade = response.status() == StatusCode::SWITCHING_PROTOCOLS;
        if app.driver.lifecycle.has_reached(Phase::Draining) && !is_upgrade {
            let close = HeaderValue::from_static("close");
            response.headers_mut().insert(header::CONNECTION, close);
        }
        // The closure only carries the guard, which is thus dropped with the body.
        Ok(response.map(|body| {
            body.map_err(move |error| {
                let _guard = &guard;
                error
            })
        }))
    }

    /// axum's router adds about a tenth to a small call's time, so MCP skips it unless it has layers.
    fn router_for(&self, head: &Parts) -> Option<&Router> {
        let router = self.service.router.as_ref()?;
        let route = BuiltInRoute::of(head.uri.path(), &self.service.app.config.base_path);
        let is_mcp = matches!(route, Some(BuiltInRoute::Mcp(_)));
        (self.service.is_layered || !is_mcp).then_some(router)
    }

    async fn respond_through(
        &self,
        router: &Router,
        mut head: Parts,
        body: impl IncomingBody,
    ) -> Response {
        head.extensions.insert(ConnectInfo(self.address));
        head.extensions.insert(self.remote);
        let request = Request::from_parts(head, body);
        let Ok(response) = router.clone().oneshot(request).await;
        // The permit is taken only now, so that a request which the route refuses never holds one.
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let Ok(permit) = self.service.upgrades.clone().try_acquire_owned() else {
                let why = "Upgraded connections already take their half of MCP_MAX_CONNECTIONS. Try again shortly.";
                let error = RpcError::refused(Refusal::Busy, why);
                return self.service.app.refuse(&Caller::anonymous(), error);
            };
            self.activity.hold_upgrade_permit(permit);
        }
        response
    }
}

/// Answers a connection on which hyper has read no request.
async fn refuse(service: &Service, stream: impl AsyncRead + AsyncWrite + Unpin, error: RpcError) {
    let reply = service.app.driver.refuse(&Caller::anonymous(), None, error);
    let head = format!(
        "HTTP/1.1 {}\r\ncontent-type: application/json\r\ncontent-length: {}\r\nretry-after: 1\r\nconnection: close\r\n\r\n",
        response::status_of(&reply),
        reply.json.len()
    );
    close(stream, &[head.as_bytes(), &reply.json].concat()).await;
}

/// Sends `reply`, and discards what the client still sends. Closing a socket with unread bytes would
/// reset the connection, and the client could lose the last reply.
async fn close(mut stream: impl AsyncRead + AsyncWrite + Unpin, reply: &[u8]) {
    let linger = async {
        stream.write_all(reply).await?;
        stream.shutdown().await?;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    let _ = timeout(LINGER_TIMEOUT, linger).await;
}
