//! Serving stdio, until a signal says to stop.

use std::process::ExitCode;

use toolrack_core::StartupError;

use super::{output::CommandResult, panics::log_panics, signals};
use crate::{
    server::{Builder, Mode, Server},
    transport::stdio::Pipes,
};

pub(super) async fn stdio(builder: Builder) -> CommandResult {
    // Before the domains start, since they too may print.
    let pipes = Pipes::take()?;
    let mut stop = signals::stop()?;
    let mut hangups = signals::Hangups::new()?;
    if let Some(server) = start(builder, Mode::Local, &mut stop).await? {
        // There are no keys to reload here, so a hang-up means that the client has gone.
        let stop = async {
            tokio::select! {
                () = stop => {}
                () = hangups.next() => {}
            }
        };
        server.serve_pipes(pipes, stop).await;
    }
    Ok(ExitCode::SUCCESS)
}

/// Starts the server, or returns `None` if `stop` resolves first. The domains that had started by
/// then are stopped.
pub(super) async fn start(
    builder: Builder,
    mode: Mode,
    stop: impl Future,
) -> Result<Option<Server>, StartupError> {
    let server = tokio::select! {
        server = builder.start_as(mode) => server?,
        _ = stop => return Ok(None),
    };
    log_panics(server.redactor());
    Ok(Some(server))
}
