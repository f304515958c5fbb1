//! Serving, until a signal says to stop.

use std::{fmt::Write, io, process::ExitCode};

use super::{Outcome, logging, print};
use crate::{
    server::{Builder, Mode},
    settings::StartupError,
    transport::http::Listener,
    transport::stdio::{self, Pipes},
};

pub(super) async fn http(builder: Builder) -> Outcome {
    let started = builder.start(Mode::Listening).await?;
    logging::log_panics(started.protocol.clone());
    let deadline = started.shutdown_timeout;
    let app = started.into_app();
    let stop = stop_signal()?;
    let listener = Listener::bind(app.clone()).map_err(StartupError::from)?;

    let mut banner = format!(
        "MCP servers listening on port {}\n",
        listener.address()?.port()
    );
    for domain in &app.protocol.pipeline.registry.domains {
        let tools = domain.tools().filter(|tool| tool.is_enabled()).count();
        writeln!(
            banner,
            "  {} ({tools} tools registered)",
            app.route_of(domain.entry.name)
        )?;
    }
    print(&banner)?;
    tracing::info!(target: "toolrack", "the console is at http://{}{}", listener.address()?, app.console_path());

    // On a worker, a connection starts on the thread that accepted it.
    tokio::spawn(listener.serve(stop, deadline)).await?;
    app.protocol.pipeline.registry.stop().await;
    Ok(ExitCode::SUCCESS)
}

pub(super) async fn stdio(builder: Builder) -> Outcome {
    // Before the domains start, since they too may print.
    let pipes = Pipes::take()?;
    let started = builder.start(Mode::Local).await?;
    logging::log_panics(started.protocol.clone());
    stdio::serve(
        started.protocol.clone(),
        pipes,
        stop_signal()?,
        started.shutdown_timeout,
    )
    .await;
    started.protocol.pipeline.registry.stop().await;
    Ok(ExitCode::SUCCESS)
}

/// Listens from this call on, not from the first poll.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()> + Send + use<>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> io::Result<impl Future<Output = ()> + Send + use<>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
