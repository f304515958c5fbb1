//! The signals that stop a server, and SIGHUP.

use std::io;

use futures_util::FutureExt;

/// Resolves at the first SIGTERM or Ctrl-C. It listens from this call on, not from the first poll.
/// A Ctrl-C after that ends the process at once.
pub(super) fn stop() -> io::Result<impl Future<Output = ()> + Send + Unpin + use<>> {
    #[cfg(unix)]
    let (mut terminate, mut interrupt) = {
        use tokio::signal::unix::{SignalKind, signal};
        (
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        )
    };
    #[cfg(windows)]
    let (mut terminate, mut interrupt) = {
        use tokio::signal::windows::{ctrl_c, ctrl_close};
        (ctrl_close()?, ctrl_c()?)
    };
    Ok(Box::pin(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        let second = async move {
            interrupt.recv().await;
            std::process::exit(130);
        };
        tokio::spawn(second.boxed());
    }))
}

/// Receives each SIGHUP from its creation on. Without a handler, that signal would end the process
/// before its calls had finished.
pub(super) struct Hangups {
    #[cfg(unix)]
    signal: tokio::signal::unix::Signal,
}

impl Hangups {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            #[cfg(unix)]
            signal: tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?,
        })
    }

    pub async fn next(&mut self) {
        #[cfg(unix)]
        if self.signal.recv().await.is_some() {
            return;
        }
        std::future::pending().await
    }
}
