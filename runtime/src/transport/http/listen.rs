//! Our own accept loop, for what `axum::serve` lacks: a limit on connections, and a shutdown that
//! loses no request and has a deadline.

use std::{collections::VecDeque, iter, net::SocketAddr, sync::Arc, time::Duration};

use axum::Router;
use futures_util::FutureExt;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{Semaphore, watch},
    task::JoinHandle,
    time::{sleep, timeout},
};
use tokio_util::task::task_tracker::TaskTrackerToken;
use toolrack_core::{StartupError, internal::Phase};

use super::{
    app::App,
    config::is_loopback,
    connection::{self, Service},
    idle::{Connections, IdleState},
};
use crate::settings::ConnectionSettings;

/// Connections over the limit that are being told so. A further one takes the place of the oldest.
const MOST_REFUSALS: usize = 128;
/// File descriptors for everything else: databases, outside services and files.
const SPARE_DESCRIPTORS: usize = 256;
/// How long after the signal an open connection may bring one more request.
const LAST_REQUEST_GRACE: Duration = Duration::from_millis(500);

pub(crate) struct Listener {
    service: Arc<Service>,
    socket: TcpListener,
    limit: usize,
    most_refusals: usize,
    _busy: TaskTrackerToken,
}

impl Listener {
    pub fn new(
        app: Arc<App>,
        router: Option<Router>,
        is_layered: bool,
        socket: TcpListener,
    ) -> Result<Self, StartupError> {
        let mut problems = StartupError::default();
        let settings = app
            .driver
            .pipeline
            .registry
            .config
            .env
            .load::<ConnectionSettings>(&mut problems);
        if app.config.local_only
            && !socket
                .local_addr()
                .is_ok_and(|address| is_loopback(&address))
        {
            problems.add("a server that is built with .local_only() listens only on loopback");
        }
        problems.into_result()?;
        let (limit, most_refusals) = fit_to_descriptors(settings.mcp_max_connections);
        Ok(Self {
            _busy: app.driver.lifecycle.busy(),
            service: Arc::new(Service {
                app,
                router,
                is_layered,
                header_timeout: Duration::from_secs(settings.mcp_header_timeout_secs.into()),
                idle_timeout: Duration::from_secs(settings.mcp_idle_timeout_secs.into()),
            }),
            socket,
            limit,
            most_refusals,
        })
    }

    /// Serves until the server drains, and then until the open connections have closed or are cut.
    pub async fn serve(self) {
        let (service, limit, driver) = (&self.service, self.limit, &self.service.app.driver);
        let (served, closing) = (Arc::new(Semaphore::new(limit)), watch::Sender::new(()));
        let mut refusals = VecDeque::<JoinHandle<()>>::new();
        let mut connections = Connections::default();
        let mut take = async |stream: TcpStream, peer: SocketAddr| {
            if served.available_permits() == 0 {
                connections.evict_one().await;
            }
            if let Ok(permit) = served.clone().try_acquire_owned() {
                let idle = IdleState::new();
                let closing = closing.subscribe();
                let serve = connection::serve(service.clone(), stream, peer, idle.clone(), closing);
                connections.add(idle, tokio::spawn(serve.map(|()| drop(permit)).boxed()));
                return;
            }
            refusals.push_back(tokio::spawn(
                connection::turn_away(service.clone(), stream, peer, limit).boxed(),
            ));
            if refusals.len() > self.most_refusals
                && let Some(oldest) = refusals.pop_front()
            {
                oldest.abort();
                // Its descriptor is free only once it has ended.
                let _ = oldest.await;
            }
        };
        let accept = async {
            loop {
                match self.socket.accept().await {
                    Ok((stream, peer)) => take(stream, peer).await,
                    Err(error) => {
                        // Usually out of file descriptors, which trying again at once cannot fix.
                        tracing::warn!(target: "toolrack", %error, "cannot accept a connection");
                        sleep(Duration::from_millis(100)).await;
                    }
                }
            }
        };
        tokio::select! {
            biased;
            () = driver.lifecycle.reached(Phase::Draining) => {}
            () = accept => {}
        }
        for (stream, peer) in close(self.socket, limit) {
            take(stream, peer).await;
        }

        let in_flight = driver.pipeline.limits.calls_in_flight();
        tracing::info!(target: "toolrack", in_flight, "shutting down");
        let cut = async {
            driver.lifecycle.reached(Phase::Aborting).await;
            closing.send_replace(());
            sleep(LAST_REQUEST_GRACE).await;
        };
        let drained = async {
            let _ = timeout(LAST_REQUEST_GRACE, closing.closed()).await;
            closing.send_replace(());
            closing.closed().await;
        };
        tokio::select! {
            () = drained => {}
            () = cut => {}
        }
    }
}

/// Raises the process's limit on open files to what the connections need, or else lowers theirs.
/// Returns how many to serve, and how many to be refusing.
fn fit_to_descriptors(wanted: usize) -> (usize, usize) {
    let needed = wanted + MOST_REFUSALS + SPARE_DESCRIPTORS;
    let allowed = rlimit::increase_nofile_limit(needed as u64)
        .map_or(needed, |allowed| usize::try_from(allowed).unwrap_or(needed));
    if allowed >= needed {
        return (wanted, MOST_REFUSALS);
    }
    let refusals = MOST_REFUSALS.min(allowed / 8);
    let limit = wanted.min(allowed - refusals - SPARE_DESCRIPTORS.min(allowed / 4));
    if limit < wanted {
        tracing::warn!(target: "toolrack", limit, "`ulimit -n` allows fewer connections than MCP_MAX_CONNECTIONS");
    }
    (limit, refusals)
}

/// Listens where the settings say.
#[cfg(feature = "cli")]
pub(crate) fn bind(app: &App) -> Result<TcpListener, StartupError> {
    let mut failure = String::new();
    for &address in &app.config.addresses {
        match listen_on(address) {
            Ok(socket) => return Ok(socket),
            Err(error) => failure = format!(" on {address}: {error}"),
        }
    }
    Err(format!("cannot listen{failure}. Set PORT or HOST.").into())
}

#[cfg(feature = "cli")]
fn listen_on(address: SocketAddr) -> std::io::Result<TcpListener> {
    use tokio::net::TcpSocket;
    /// Connections that wait to be accepted. With the usual 128, a burst loses some.
    const BACKLOG: u32 = 4096;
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
