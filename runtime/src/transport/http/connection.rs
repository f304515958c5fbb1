//! One connection: its limits on slow headers, idleness and stalled writes, and its orderly end.

use std::{
    convert::Infallible,
    future::poll_fn,
    mem::replace,
    net::IpAddr,
    pin::{Pin, pin},
    sync::Arc,
    task::Poll,
    time::Duration,
};

use futures_util::future::{Either, select};
use http::{HeaderValue, StatusCode, header};
use http_body::Body;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
    sync::watch,
    time::timeout,
};
use tokio_io_timeout::TimeoutStream;

use super::App;
use crate::protocol::RpcError;

/// Thousands of stalled connections can each hold a head and a buffer.
const LARGEST_HEAD: usize = 16 * 1024;
const READ_BUFFER: usize = 32 * 1024;
const LARGEST_HELD_REPLY: u64 = 32 * 1024;
/// How long to read on after our last reply.
const LINGER: Duration = Duration::from_secs(2);

/// How a spell of requests ended.
enum Pause {
    Closed,
    /// Nothing has come since the last reply.
    Idle,
    SlowHeaders,
}

/// `closing` changes when idle connections must go.
pub(super) async fn serve(
    app: Arc<App>,
    stream: TcpStream,
    peer: IpAddr,
    mut closing: watch::Receiver<()>,
) {
    let config = &app.config;
    // If this fails, so does the first read.
    let _ = stream.set_nodelay(true);
    let mut stream = TimeoutStream::new(stream);
    stream.set_write_timeout(Some(config.body_timeout));
    let mut stream = pin!(stream);

    // hyper has one timer for slow headers and for idleness, so a connection rests outside it.
    let rest = config.idle_timeout.saturating_sub(config.header_timeout);
    let mut patience = config.header_timeout;
    let refusal = loop {
        let first_byte = async { timeout(patience, stream.get_ref().peek(&mut [0])).await };
        match select(pin!(first_byte), pin!(closing.changed())).await {
            Either::Left((Ok(Ok(1)), _)) => {}
            _ => return,
        }
        match serve_requests(&app, stream.as_mut(), peer, &mut closing).await {
            Pause::Idle => patience = rest,
            Pause::Closed => break None,
            Pause::SlowHeaders => {
                let limit = config.header_timeout;
                break Some(format!(
                    "The headers did not arrive within {limit:?} (MCP_HEADER_TIMEOUT_SECS)."
                ));
            }
        }
    };
    drop(closing);
    match refusal {
        Some(why) => refuse(stream, StatusCode::REQUEST_TIMEOUT, why).await,
        None => close(stream, b"").await,
    }
}

async fn serve_requests(
    app: &Arc<App>,
    stream: Pin<&mut TimeoutStream<TcpStream>>,
    peer: IpAddr,
    closing: &mut watch::Receiver<()>,
) -> Pause {
    let service = service_fn(|request| async {
        let mut response = app.clone().handle(request, Some(peer)).await;
        // Large replies go at once, or all connections would hold theirs at the same time.
        let size = response.body().size_hint().exact();
        if size.is_some_and(|size| size <= LARGEST_HELD_REPLY) {
            let_others_run().await;
        }
        // A proxy then retires the connection itself, and sends no request into its closing.
        if app.is_stopping() {
            response
                .headers_mut()
                .insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        Ok::<_, Infallible>(response)
    });
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(app.config.header_timeout)
        .max_header_size(LARGEST_HEAD)
        .max_buf_size(READ_BUFFER)
        .serve_connection(TokioIo::new(stream), service);
    let ended = match select(&mut connection, pin!(closing.changed())).await {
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

/// Goes to the back of the queue. A busy worker then handles all waiting requests, and after that
/// sends all their replies, so its code and the kernel's stop pushing each other out of the cache.
///
/// tokio's `yield_now` would keep the task from idle workers, should a tool block this one.
async fn let_others_run() {
    let mut has_waited = false;
    poll_fn(|cx| {
        if replace(&mut has_waited, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Answers a connection on which no request has been read.
pub(super) async fn refuse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    status: StatusCode,
    why: String,
) {
    let body = RpcError::refusal(status.as_u16(), why).reply(None).json;
    let head = format!(
        "HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {}\r\nretry-after: 1\r\nconnection: close\r\n\r\n",
        body.len()
    );
    close(stream, &[head.as_bytes(), &body].concat()).await;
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
