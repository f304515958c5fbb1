//! Serving on pipes and sockets of our own, which takes an operating system.

use std::{io, time::Duration};

#[cfg(feature = "http")]
use futures_util::FutureExt;
#[cfg(feature = "http")]
use tokio::net::TcpListener;
use toolrack_core::{Caller, StartupError};

use super::{builder::Builder, handle::Server, start::Mode};
#[cfg(feature = "http")]
use crate::transport::http::Listener;
use crate::transport::stdio::{self, Pipes};

/// A stdio client waits much less than a host.
const STDIO_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

impl Builder {
    /// Starts the server for stdio alone, and serves it as [`Server::serve_stdio`] does. It starts as
    /// the command `stdio` does: it reads no setting of HTTP, and leaves out a domain that lacks its
    /// settings. It reads no `.env` and installs no logger.
    ///
    /// ```no_run
    /// # #[tokio::main] async fn main() {
    /// toolrack::Server::builder().serve_stdio().await.unwrap();
    /// # }
    /// ```
    pub async fn serve_stdio(self) -> Result<(), StartupError> {
        // Before the domains start, since they too may print.
        let pipes =
            Pipes::take().map_err(|error| format!("cannot take stdin and stdout: {error}"))?;
        let server = self.start_as(Mode::Local).await?;
        server.serve_pipes(pipes, std::future::pending()).await;
        Ok(())
    }
}

impl Server {
    /// Serves the local user on stdin and stdout, until stdin closes or the server is shut down. By
    /// the time it returns, the server has shut down. From this call on, `println!` goes to stderr.
    ///
    /// ```no_run
    /// # #[tokio::main] async fn main() {
    /// let server = toolrack::Server::builder().local_only().start().await.unwrap();
    /// server.serve_stdio().await.unwrap();
    /// # }
    /// ```
    pub async fn serve_stdio(&self) -> io::Result<()> {
        self.serve_pipes(Pipes::take()?, std::future::pending())
            .await;
        Ok(())
    }

    pub(crate) async fn serve_pipes(&self, pipes: Pipes, stop: impl Future<Output = ()>) {
        tokio::select! {
            () = stdio::serve(self.connect(Caller::local()), self.driver().clone(), pipes) => {}
            () = stop => {}
        }
        self.shut_down_within(STDIO_SHUTDOWN_TIMEOUT).await;
    }
}

#[cfg(feature = "http")]
impl Server {
    /// Serves HTTP with the server's own limits on connections, until [`shutdown`](Self::shutdown).
    /// It listens for no signal, and takes fewer connections if `ulimit -n` is too low for them all.
    /// By the time it returns, the server has shut down.
    ///
    /// ```no_run
    /// # #[tokio::main] async fn main() {
    /// let server = toolrack::Server::builder().local_only().start().await.unwrap();
    /// let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await.unwrap();
    /// server.serve_http(listener).await.unwrap();
    /// # }
    /// ```
    pub async fn serve_http(&self, listener: TcpListener) -> Result<(), StartupError> {
        let additions = &self.0.additions;
        let build = async {
            let router = additions.router.map(|router| router(self));
            Listener::new(self.app(), router, !additions.layers.is_empty(), listener)
        };
        let listener = self.or_shut_down(build).await?;
        // On a worker, a connection starts on the thread that accepted it.
        let _ = tokio::spawn(listener.serve().boxed()).await;
        self.shutdown().await;
        Ok(())
    }
}
