//! The hidden commands with which `cargo toolrack dev` starts each build of the server.
//!
//! `dev-stdio` serves as `stdio` does. `dev-http` listens on a free port of loopback, prints its
//! address, and stops when its stdin closes, so that it never outlives the program in front of it.

#[cfg(feature = "http")]
use std::{io, process::ExitCode};

use clap::Command;
use toolrack_core::{Listing, Provider, ToolError};

use super::{output::CommandResult, serve};
use crate::server::Builder;

pub(super) const STDIO: &str = "dev-stdio";
pub(super) const HTTP: &str = "dev-http";

pub(super) fn commands() -> [Command; 2] {
    [STDIO, HTTP].map(|name| Command::new(name).hide(true))
}

/// Any build may change the lists. A provider that says so makes the server invite its clients to
/// listen for changes, and forbid them to cache a list.
struct Rebuilds;

impl Provider for Rebuilds {
    async fn list(&self, _: &mut Listing) -> Result<(), ToolError> {
        Ok(())
    }
}

pub(super) async fn stdio(builder: Builder) -> CommandResult {
    serve::stdio(builder.provider(Rebuilds)).await
}

#[cfg(not(feature = "http"))]
pub(super) async fn http(_: Builder) -> CommandResult {
    anyhow::bail!("This server is built without toolrack's feature `http`. Pass --stdio.")
}

#[cfg(feature = "http")]
pub(super) async fn http(builder: Builder) -> CommandResult {
    use toolrack_core::platform::spawn_thread;

    use super::{output::print, signals};
    use crate::{server::Mode, transport::http::bind};

    let (stdin_closed, has_closed) = tokio::sync::oneshot::channel();
    spawn_thread("toolrack-stdin", move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        let _ = stdin_closed.send(());
    });
    let mut stop = futures_util::future::select(signals::stop()?, has_closed);
    let builder = builder.provider(Rebuilds).local_only().setting("PORT", "0");
    let Some(server) = serve::start(builder, Mode::Listening, &mut stop).await? else {
        return Ok(ExitCode::SUCCESS);
    };
    let served = async {
        let listener = bind(&server.app())?;
        print(&format!("toolrack listens on {}\n", listener.local_addr()?))?;
        super::listen::serve_until(&server, listener, stop).await
    };
    let served = served.await;
    server.shutdown().await;
    served.map(|()| ExitCode::SUCCESS)
}
