//! One connection: its limits on slow headers, idleness and stalled writes, and its orderly end.

use std::{
    convert::Infallible,
    future::{pending, poll_fn},
    mem::replace,
    net::SocketAddr,
    pin::{Pin, pin},
    sync::Arc,
    task::Poll,
    time::Duration,
};

use axum::{Router, extract::ConnectInfo, response::Response};
use futures_util::FutureExt;
use http::{HeaderValue, Request, header};
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{HttpService, service_fn},
};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
    sync::watch,
    time::timeout,
};
use tokio_io_timeout::TimeoutStream;
use toolrack_core::{
    Caller, Refusal, extension::RpcError, internal::Phase, platform::CoarseInstant,
    util::pin_in_place,
};
use tower::ServiceExt;

use super::{
    app::App,
    idle::IdleState,
    paths::Route,
    patience::Patience,
    remote::Remote,
    reply_order::let_others_run,
    requests::{ReplyBody, Requests},
    response,
    socket::{Activity, Socket, Turn},
    unread_body::Unread,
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

/// What is known of one connection.
struct ConnectionInfo {
    address: SocketAddr,
    remote: Remote,
    idle: Arc<IdleState>,
}

impl Service {
    fn info_of(
        &self,
        stream: &TcpStream,
        address: SocketAddr,
        idle: Arc<IdleState>,
    ) -> ConnectionInfo {
        ConnectionInfo {
            address,
            remote: self.app.remote(address, stream.local_addr().ok()),
            idle,
        }
    }

    fn connect<'a, 'b>(
        &'a self,
        socket: &'a Socket<'b>,
        info: &'a ConnectionInfo,
        keep_alive: bool,
    ) -> http1::Connection<
        TokioIo<&'a Socket<'b>>,
        impl HttpService<Incoming, ResBody = ReplyBody, Error = Infallible, Future: Send>
        + Send
        + use<'a, 'b>,
    > {
        let respond = service_fn(move |request| self.respond(request, &socket.requests, info));
        http1::Builder::new()
            .keep_alive(keep_alive)
            // It has one limit for slow headers and for idleness, where `Patience` has two.
            .header_read_timeout(None)
            .max_header_size(LARGEST_HEAD)
            .max_buf_size(READ_BUFFER)
            // The socket watches for a hang-up.
            .half_close(true)
            .serve_connection(TokioIo::new(socket), respond)
    }

    /// axum's router adds about a tenth to a small call's time, so MCP skips it unless it has layers.
    fn respond<'a>(
        &'a self,
        request: Request<Incoming>,
        requests: &Requests,
        info: &'a ConnectionInfo,
    ) -> impl Future<Output = Result<Response<ReplyBody>, Infallible>> + use<'a> {
        let open = requests.open();
        let is_evicted = !info.idle.set_busy();
        let (mut head, body) = request.into_parts();
        let unread = Unread::of(&head, &body, &self.app);
        let body = unread.wrap(body, requests.open_body());
        let is_mcp = |path| {
            matches!(
                Route::of(path, &self.app.config.base_path),
                Some(Route::Mcp(_))
            )
        };
        let router = (self.router.as_ref()).filter(|_| self.is_layered || !is_mcp(head.uri.path()));
        if router.is_some() {
            head.extensions.insert(ConnectInfo(info.address));
            head.extensions.insert(info.remote);
        }
        let head = Arc::new(head);
        // Boxed, or hyper would copy all of it into place.
        pin_in_place(move || async move {
            if is_evicted {
                // This task is about to be aborted.
                return pending().await;
            }
            let mut response = match router {
                Some(router) => {
                    let request = Request::from_parts(Arc::unwrap_or_clone(head), body);
                    let Ok(response) = Box::pin(router.clone().oneshot(request)).await;
                    response
                }
                None => self.app.handle(head, body, info.remote).await,
            };
            unread.announce(&mut response);
            // A proxy then retires the connection itself, and sends no request into its closing.
            if self.app.driver.lifecycle.has_reached(Phase::Draining) {
                (response.headers_mut())
                    .insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            Ok(response.map(|body| open.until_the_end_of(body)))
        })
    }
}

/// Why a connection takes no more requests.
enum End {
    Closed,
    Idle,
    SlowHeaders,
}

/// `closing` changes when idle connections must go.
pub(super) async fn serve(
    service: Arc<Service>,
    stream: TcpStream,
    peer: SocketAddr,
    idle: Arc<IdleState>,
    mut closing: watch::Receiver<()>,
) {
    let info = service.info_of(&stream, peer, idle);
    // If this fails, so does the first read.
    let _ = stream.set_nodelay(true);
    let mut stream = TimeoutStream::new(stream);
    stream.set_write_timeout(Some(service.app.config.body_timeout));
    let stream = pin!(stream);
    let socket = Socket::new(stream);

    let must_go = closing.changed().map(drop);
    let end = serve_requests(&service, &socket, &info, true, pin!(must_go)).await;
    drop(closing);
    // From here on, what the client sends is only read to be dropped.
    let _rest = socket.requests.open();
    match end {
        End::Idle => {}
        End::Closed => close(&socket, b"").await,
        End::SlowHeaders => {
            let limit = service.header_timeout;
            let why =
                format!("The headers did not arrive within {limit:?} (MCP_HEADER_TIMEOUT_SECS).");
            refuse(&service, &socket, RpcError::refused(Refusal::TooSlow, why)).await;
        }
    }
}

async fn serve_requests(
    service: &Service,
    socket: &Socket<'_>,
    info: &ConnectionInfo,
    keep_alive: bool,
    closing: Pin<&mut (dyn Future<Output = ()> + Send)>,
) -> End {
    let mut connection = service.connect(socket, info, keep_alive);
    let mut patience = Patience::new(service.header_timeout, service.idle_timeout);
    let (mut closing, mut has_asked) = (closing.fuse(), false);
    let mut stalled_since = None;
    poll_fn(|cx| {
        socket.requests.set_waker(cx.waker());
        // The rest of a body may have come, and a handler would then start in this turn.
        if stalled_since.is_some() && !info.idle.set_busy() {
            return Poll::Ready(End::Idle);
        }
        match socket.begin_turn(cx) {
            Err(_) => return Poll::Ready(End::Closed),
            Ok(Turn::Read { is_blank }) => {
                if !is_blank {
                    patience.note_headers();
                }
                return let_others_run(cx);
            }
            Ok(Turn::Hypers) => {
                if connection.poll_unpin(cx).is_ready() {
                    return Poll::Ready(End::Closed);
                }
                if socket.requests.has_one_begun() {
                    patience.note_request();
                }
                if socket.needs_turn() {
                    return let_others_run(cx);
                }
            }
            Ok(Turn::Silent) if patience.poll_run_out(cx).is_ready() => {
                return Poll::Ready(match patience.has_headers_begun() {
                    true => End::SlowHeaders,
                    false => End::Idle,
                });
            }
            Ok(Turn::Silent | Turn::Stalled) => {}
        }
        let before = stalled_since.take();
        match socket.activity() {
            Activity::Idle => info.idle.set_idle(),
            Activity::Stalled => {
                let since = stalled_since.insert(before.unwrap_or_else(CoarseInstant::now));
                info.idle.set_stalled(*since);
            }
            Activity::Busy => {}
        }
        // Each poll of it takes a lock, and the first has left this task's waker there.
        let may_close = !replace(&mut has_asked, true)
            || service.app.driver.lifecycle.has_reached(Phase::Draining);
        if may_close && closing.poll_unpin(cx).is_ready() {
            Pin::new(&mut connection).graceful_shutdown();
            socket.give_hyper_the_next_turn();
            return let_others_run(cx);
        }
        Poll::Pending
    })
    .await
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
        let info = service.info_of(&stream, peer, IdleState::new());
        let stream = pin!(TimeoutStream::new(stream));
        let (socket, never) = (Socket::new(stream), pin!(pending()));
        let _ = timeout(
            LINGER,
            serve_requests(&service, &socket, &info, false, never),
        )
        .await;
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
