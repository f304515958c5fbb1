//! Our own accept loop, for what `axum::serve` lacks: a limit on connections, and a shutdown that
//! loses no request and has a deadline.

use std::{
    io, iter,
    net::SocketAddr,
    pin::pin,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures_util::{FutureExt, future::select};
use http::StatusCode;
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    sync::{Semaphore, watch},
    time::{sleep, timeout},
};

use super::{App, connection};

/// Connections that wait to be accepted. With the usual 128, a burst loses some.
const BACKLOG: u32 = 4096;
/// Connections over the limit that are being told so. Further ones are dropped.
const MOST_REFUSALS: usize = 256;
/// How long after the signal an open connection may bring one more request.
const LAST_REQUEST_GRACE: Duration = Duration::from_millis(500);

pub(crate) struct Listener {
    app: Arc<App>,
    socket: TcpListener,
}

impl Listener {
    pub fn bind(app: Arc<App>) -> Result<Self, String> {
        let mut failure = String::new();
        for &address in &app.config.addresses {
            match listen_on(address) {
                Ok(socket) => return Ok(Self { app, socket }),
                Err(error) => failure = format!(" on {address}: {error}"),
            }
        }
        Err(format!("cannot listen{failure}. Set PORT or HOST."))
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Serves until `stop`, then gives calls in flight until `deadline` to finish.
    pub async fn serve(self, stop: impl Future<Output = ()>, deadline: Duration) {
        let Self { app, socket } = self;
        let limit = app.config.max_connections;
        let [served, refused] = [limit, MOST_REFUSALS].map(|n| Arc::new(Semaphore::new(n)));
        let (closing, _) = watch::channel(());
        let take = |stream: TcpStream, peer: SocketAddr| {
            if let Ok(permit) = served.clone().try_acquire_owned() {
                let serve = connection::serve(app.clone(), stream, peer.ip(), closing.subscribe());
                tokio::spawn(serve.map(|()| drop(permit)));
            } else if let Ok(permit) = refused.clone().try_acquire_owned() {
                let why = format!(
                    "The server already has {limit} connections (MCP_MAX_CONNECTIONS). Try again shortly."
                );
                let refuse = connection::refuse(stream, StatusCode::SERVICE_UNAVAILABLE, why);
                tokio::spawn(refuse.map(|()| drop(permit)));
            }
        };
        let accept = async {
            loop {
                match socket.accept().await {
                    Ok((stream, peer)) => take(stream, peer),
                    Err(error) => {
                        // Usually out of file descriptors, which trying again at once cannot fix.
                        tracing::warn!(target: "toolrack", %error, "cannot accept a connection");
                        sleep(Duration::from_millis(100)).await;
                    }
                }
            }
        };
        select(pin!(stop), pin!(accept)).await;
        app.stopping.store(true, Ordering::Relaxed);
        for (stream, peer) in close(socket, limit) {
            take(stream, peer);
        }

        let in_flight = &app.protocol.pipeline.in_flight;
        tracing::info!(target: "toolrack", in_flight = in_flight.used(), "shutting down");
        let drained = async {
            let _ = timeout(LAST_REQUEST_GRACE, closing.closed()).await;
            closing.send_replace(());
            closing.closed().await;
            // A 2025 client's call outlives its connection.
            while in_flight.used() > 0 {
                sleep(Duration::from_millis(10)).await;
            }
        };
        if timeout(deadline, drained).await.is_err() {
            tracing::warn!(target: "toolrack", in_flight = in_flight.used(), "stopped waiting for calls (MCP_SHUTDOWN_TIMEOUT_SECS)");
        }
    }
}

fn listen_on(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    // Lets a restart take the port at once. On Windows it would let anyone take it.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Stops listening, and returns the connections that the system had already taken on our behalf.
fn close(socket: TcpListener, limit: usize) -> Vec<(TcpStream, SocketAddr)> {
    let Ok(socket) = socket.into_std() else {
        return Vec::new();
    };
    let waiting = iter::from_fn(|| socket.accept().ok()).take(limit);
    let waiting = waiting.filter_map(|(stream, peer)| {
        stream.set_nonblocking(true).ok()?;
        Some((TcpStream::from_std(stream).ok()?, peer))
    });
    waiting.collect()
}
