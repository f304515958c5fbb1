//! One connection: its limits on slow headers, idleness and stalled writes, and its orderly end.

use std::{
    convert::Infallible,
    future::poll_fn,
    mem::replace,
    net::SocketAddr,
    pin::{Pin, pin},
    sync::Arc,
    task::Poll,
    time::Duration,
};

use axum::{Router, body::Body, extract::ConnectInfo, response::Response};
use futures_util::future::{Either, select};
use http::{HeaderValue, Request, header};
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{HttpService, service_fn},
};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
    sync::watch,
    time::timeout,
};
use tokio_io_timeout::TimeoutStream;
use tower::ServiceExt;

use super::{app::App, paths::Route, response, socket::Socket};
use crate::{
    api::{Caller, Refusal},
    connection::Phase,
    wire::RpcError,
};

/// Thousands of stalled connections can each hold a head and a buffer.
const LARGEST_HEAD: usize = 16 * 1024;
const READ_BUFFER: usize = 32 * 1024;
/// How long to read on after our last reply.
const LINGER: Duration = Duration::from_secs(2);

/// How long a connection over the limit has to show that it is a health probe.
const PROBE_PATIENCE: Duration = Duration::from_millis(500);

/// What a listener's connections share.
pub(super) struct Service {
    pub app: Arc<App>,
    /// With the user's routes and layers, if there are any.
    pub router: Option<Router>,
    pub is_layered: bool,
    pub header_timeout: Duration,
    pub idle_timeout: Duration,
}

impl Service {
    fn connect<'a, 'b>(
        &'a self,
        socket: &'a mut Socket<'b>,
        peer: SocketAddr,
        keep_alive: bool,
    ) -> http1::Connection<
        TokioIo<&'a mut Socket<'b>>,
        impl HttpService<Incoming, ResBody = Body, Error = Infallible, Future: Send> + Send + use<'a>,
    > {
        let respond = service_fn(move |request| self.respond(request, peer));
        http1::Builder::new()
            .keep_alive(keep_alive)
            .timer(TokioTimer::new())
            .header_read_timeout(self.header_timeout)
            .max_header_size(LARGEST_HEAD)
            .max_buf_size(READ_BUFFER)
            // The socket watches for a hang-up.
            .half_close(true)
            .serve_connection(TokioIo::new(socket), respond)
    }

    /// axum's router adds about a tenth to a small call's time, so MCP skips it unless it has layers.
    fn respond(
        &self,
        request: Request<Incoming>,
        peer: SocketAddr,
    ) -> impl Future<Output = Result<Response, Infallible>> {
        let (mut head, body) = request.into_parts();
        let is_mcp = |path| {
            matches!(
                Route::of(path, &self.app.config.base_path),
                Some(Route::Mcp(_))
            )
        };
        let router = (self.router.as_ref()).filter(|_| self.is_layered || !is_mcp(head.uri.path()));
        if router.is_some() {
            head.extensions.insert(ConnectInfo(peer));
        }
        let head = Arc::new(head);
        // Boxed, or hyper would copy all of it into place.
        Box::pin(async move {
            let mut response = match router {
                Some(router) => {
                    let request = Request::from_parts(Arc::unwrap_or_clone(head), body);
                    let Ok(response) = Box::pin(router.clone().oneshot(request)).await;
                    response
                }
                None => self.app.handle(head, body, Some(peer.ip())).await,
            };
            // A proxy then retires the connection itself, and sends no request into its closing.
            if self.app.driver.lifecycle.has_reached(Phase::Draining) {
                (response.headers_mut())
                    .insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            Ok(response)
        })
    }
}

/// How a spell of requests ended.
enum Pause {
    Closed,
    /// Nothing has come since the last reply.
    Idle,
    SlowHeaders,
}

/// `closing` changes when idle connections must go.
pub(super) async fn serve(
    service: Arc<Service>,
    stream: TcpStream,
    peer: SocketAddr,
    mut closing: watch::Receiver<()>,
) {
    // If this fails, so does the first read.
    let _ = stream.set_nodelay(true);
    let mut stream = TimeoutStream::new(stream);
    stream.set_write_timeout(Some(service.app.config.body_timeout));
    let stream = pin!(stream);
    let mut socket = Socket::new(stream);

    // hyper has one timer for slow headers and for idleness, so a connection rests outside it.
    let rest = service.idle_timeout.saturating_sub(service.header_timeout);
    let mut patience = service.header_timeout;
    let refusal = loop {
        let first_byte = timeout(patience, poll_fn(|cx| socket.poll_has_more(cx)));
        match select(pin!(first_byte), pin!(closing.changed())).await {
            Either::Left((Ok(true), _)) => {}
            _ => return,
        }
        match serve_requests(&service, &mut socket, peer, &mut closing).await {
            Pause::Idle => patience = rest,
            Pause::Closed => break None,
            Pause::SlowHeaders => {
                let limit = service.header_timeout;
                break Some(format!(
                    "The headers did not arrive within {limit:?} (MCP_HEADER_TIMEOUT_SECS)."
                ));
            }
        }
    };
    drop(closing);
    match refusal {
        Some(why) => refuse(&service, socket, RpcError::refused(Refusal::TooSlow, why)).await,
        None => close(socket, b"").await,
    }
}

async fn serve_requests(
    service: &Service,
    socket: &mut Socket<'_>,
    peer: SocketAddr,
    closing: &mut watch::Receiver<()>,
) -> Pause {
    let mut connection = service.connect(socket, peer, true);
    let (mut closing, mut has_asked) = (pin!(closing.changed()), false);
    // Each poll of it takes a lock, and the first has left this task's waker there.
    let closing = poll_fn(|cx| {
        match replace(&mut has_asked, true)
            && !service.app.driver.lifecycle.has_reached(Phase::Draining)
        {
            true => Poll::Pending,
            false => closing.as_mut().poll(cx),
        }
    });
    let ended = match select(&mut connection, closing).await {
        Either::Left((ended, _)) => Some(ended),
        Either::Right(_) => None,
    };
    match ended {
        Some(Err(error)) if error.is_timeout() && std::error::Error::source(&error).is_none() => {
            match connection.into_parts().read_buf.trim_ascii() {
                [] => Pause::Idle,
                _ => Pause::SlowHeaders,
            }
        }
        Some(_) => Pause::Closed,
        None => {
            Pin::new(&mut connection).graceful_shutdown();
            let _ = connection.await;
            Pause::Closed
        }
    }
}

/// Answers a connection that is over the limit. A full server is still a healthy one, and must not
/// be restarted for it, so a probe gets its answer.
pub(super) async fn turn_away(
    service: Arc<Service>,
    stream: TcpStream,
    peer: SocketAddr,
    limit: usize,
) {
    let mut start = [0; 256];
    let length = timeout(PROBE_PATIENCE, stream.peek(&mut start)).await;
    let start = String::from_utf8_lossy(&start[..length.unwrap_or(Ok(0)).unwrap_or(0)]);
    let path = start.split([' ', '?']).nth(1).unwrap_or_default();
    if let Some(Route::Health | Route::Ready) = Route::of(path, &service.app.config.base_path) {
        let stream = pin!(TimeoutStream::new(stream));
        let mut socket = Socket::new(stream);
        let _ = timeout(LINGER, service.connect(&mut socket, peer, false)).await;
        return;
    }
    let why = format!(
        "The server already has {limit} connections (MCP_MAX_CONNECTIONS). Try again shortly."
    );
    refuse(&service, stream, RpcError::refused(Refusal::Busy, why)).await;
}

/// Answers a connection on which no request has been read.
async fn refuse(service: &Service, stream: impl AsyncRead + AsyncWrite + Unpin, error: RpcError) {
    let reply = service.app.driver.refuse(&Caller::anonymous(), None, error);
    let head = format!(
        "HTTP/1.1 {}\r\ncontent-type: application/json\r\ncontent-length: {}\r\nretry-after: 1\r\nconnection: close\r\n\r\n",
        response::status_of(&reply),
        reply.json.len()
    );
    close(stream, &[head.as_bytes(), &reply.json].concat()).await;
}

/// Closing with a refused request unread would reset the connection, and lose the refusal.
async fn close(mut stream: impl AsyncRead + AsyncWrite + Unpin, last_words: &[u8]) {
    let linger = async {
        stream.write_all(last_words).await?;
        stream.shutdown().await?;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    let _ = timeout(LINGER, linger).await;
}
