//! Our own accept loop, for what `axum::serve` lacks: a limit on connections, and a shutdown that
//! loses no request and has a deadline.
//!
//! Each connection gets a permit and a task. With no permit left, an idle or stalled connection is
//! evicted, or else the new one is refused. At shutdown the listener closes, open connections get
//! [`LAST_REQUEST_GRACE`] to send one more request, and then each closes after its current reply.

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
    activity::{Activity, Connections},
    app::App,
    config::is_loopback,
    connection::{self, Service},
};
use crate::settings::ConnectionSettings;

/// How many connections over the limit can be getting their 503 at once. A further one closes the oldest.
const MAX_REFUSALS: usize = 128;
/// File descriptors for everything else: databases, outside services and files.
const SPARE_DESCRIPTORS: usize = 256;
/// How long after the signal an open connection may bring one more request.
const LAST_REQUEST_GRACE: Duration = Duration::from_millis(500);

pub(crate) struct Listener {
    service: Arc<Service>,
    socket: TcpListener,
    limit: usize,
    max_refusals: usize,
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
        let env = &app.driver.pipeline.registry.config.env;
        let settings: ConnectionSettings = env.load(&mut problems);
        if app.config.local_only && !socket.local_addr().is_ok_and(|it| is_loopback(&it)) {
            problems.add("a server that is built with .local_only() listens only on loopback");
        }
        problems.into_result()?;
        let (limit, max_refusals) = fit_to_descriptors(settings.mcp_max_connections);
        Ok(Self {
            _busy: app.driver.lifecycle.busy(),
            service: Arc::new(Service {
                upgrades: Arc::new(Semaphore::new(limit.div_ceil(2))),
                app,
                router,
                is_layered,
                header_timeout: Duration::from_secs(settings.mcp_header_timeout_secs.into()),
                idle_timeout: Duration::from_secs(settings.mcp_idle_timeout_secs.into()),
            }),
            socket,
            limit,
            max_refusals,
        })
    }

    /// Serves until the server drains, and then until the open connections have closed, or the
    /// shutdown's deadline has passed.
    pub async fn serve(self) {
        let service = &self.service;
        let limit = self.limit;
        let driver = &service.app.driver;
        let permits = Arc::new(Semaphore::new(limit));
        let closing = watch::Sender::new(false);
        let mut refusals = VecDeque::<JoinHandle<()>>::new();
        let mut connections = Connections::default();
        let mut admit = async |stream: TcpStream, peer: SocketAddr| {
            if permits.available_permits() == 0 {
                connections.evict_one().await;
            }
            if let Ok(permit) = permits.clone().try_acquire_owned() {
                let activity = Activity::new();
                let serve = connection::serve(
                    service.clone(),
                    stream,
                    peer,
                    activity.clone(),
                    permit,
                    closing.subscribe(),
                );
                connections.add(&activity, tokio::spawn(serve.boxed()));
                return;
            }
            refusals.push_back(tokio::spawn(
                connection::serve_over_limit(service.clone(), stream, peer, limit).boxed(),
            ));
            if refusals.len() > self.max_refusals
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
                    Ok((stream, peer)) => admit(stream, peer).await,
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
            admit(stream, peer).await;
        }

        let in_flight = driver.pipeline.limits.calls_in_flight();
        tracing::info!(target: "toolrack", in_flight, "shutting down");
        let aborted = async {
            driver.lifecycle.reached(Phase::Aborting).await;
            closing.send_replace(true);
            sleep(LAST_REQUEST_GRACE).await;
        };
        let drained = async {
            let _ = timeout(LAST_REQUEST_GRACE, closing.closed()).await;
            closing.send_replace(true);
            closing.closed().await;
        };
        tokio::select! {
            () = drained => {}
            () = aborted => {}
        }
    }
}

fn descriptors_for(connections: usize) -> usize {
    connections.saturating_add(MAX_REFUSALS + SPARE_DESCRIPTORS)
}

/// The process's `ulimit -n`, on systems that have one.
fn open_file_limit() -> Option<usize> {
    cfg_select! {
        unix => { rlimit::Resource::NOFILE.get_soft().ok()?.try_into().ok() }
        _ => { None }
    }
}

/// Lowers the limit on connections to what the process may open. Returns how many connections to serve,
/// and how many to be refusing at once.
fn fit_to_descriptors(wanted: usize) -> (usize, usize) {
    let allowed = open_file_limit().unwrap_or(usize::MAX);
    if allowed >= descriptors_for(wanted) {
        return (wanted, MAX_REFUSALS);
    }
    let refusals = MAX_REFUSALS.min(allowed / 8);
    let limit = wanted.min(allowed - refusals - SPARE_DESCRIPTORS.min(allowed / 4));
    if limit < wanted {
        tracing::warn!(target: "toolrack", limit, "`ulimit -n` allows fewer connections than MCP_MAX_CONNECTIONS");
    }
    (limit, refusals)
}

/// Listens where the settings say, and raises `ulimit -n` to what the connections need. Only the
/// command line calls this, since the process is then the server's own.
#[cfg(feature = "cli")]
pub(crate) fn bind(app: &App) -> Result<TcpListener, StartupError> {
    // `Listener::new` reports a wrong setting, and a limit that could not be raised.
    let env = &app.driver.pipeline.registry.config.env;
    let settings = env.load::<ConnectionSettings>(&mut StartupError::default());
    let _ = rlimit::increase_nofile_limit(descriptors_for(settings.mcp_max_connections) as u64);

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
