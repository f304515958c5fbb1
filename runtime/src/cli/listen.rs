//! Serving HTTP, on the port that the settings name.

use std::{
    future::pending,
    io::{BufRead, IsTerminal, stderr, stdin, stdout},
    process::ExitCode,
};

use tokio::net::TcpListener;
use toolrack_core::{internal::ListKind, platform::spawn_thread, util::endpoint_path};
use toolrack_schema::count;

use super::{
    invocation::Invocation,
    output::{CommandResult, print},
    serve::start,
    signals::{self, Hangups},
};
use crate::{
    server::{Builder, Mode, Server},
    transport::http::bind,
};

pub(super) async fn run(builder: Builder, invocation: &Invocation) -> CommandResult {
    let mut stop = signals::stop()?;
    let hangups = Hangups::new()?;
    let Some(server) = start(builder, Mode::Listening, &mut stop).await? else {
        return Ok(ExitCode::SUCCESS);
    };
    let served = async {
        let listener = listen(&server)?;
        warn_of_stdio_client(invocation);
        let stop = async {
            tokio::select! {
                () = stop => {}
                () = reload_until_the_terminal_closes(&server, hangups) => {}
            }
        };
        serve_until(&server, listener, stop).await
    };
    let served = served.await;
    server.shutdown().await;
    served.map(|()| ExitCode::SUCCESS)
}

pub(super) async fn serve_until(
    server: &Server,
    listener: TcpListener,
    stop: impl Future,
) -> anyhow::Result<()> {
    let stopping = async {
        stop.await;
        server.shutdown().await;
        pending().await
    };
    // Serving comes first, so that a shutdown knows of the listener and waits for it.
    tokio::select! {
        biased;
        served = server.serve_http(listener) => Ok(served?),
        never = stopping => never,
    }
}

/// SIGHUP asks a service to reload. It also comes when a terminal is closed, and a server that was
/// started there must then end, or it would keep its port unseen.
async fn reload_until_the_terminal_closes(server: &Server, mut hangups: Hangups) {
    let app = server.app();
    let had_terminal = has_terminal();
    loop {
        hangups.next().await;
        if had_terminal && !has_terminal() {
            return;
        }
        if let Some(reload) = &app.config.reload_keys {
            reload.notify_one();
        } else {
            tracing::info!(target: "toolrack", "SIGHUP reloads only MCP_API_KEYS_FILE, and there is none");
        }
    }
}

/// Whether the process is attached to a terminal. `nohup` detaches stdout and stderr everywhere but
/// stdin only on Linux, so stdin counts only there.
fn has_terminal() -> bool {
    let reads_one = cfg!(target_os = "linux") && stdin().is_terminal();
    reads_one || stdout().is_terminal() || stderr().is_terminal()
}

fn listen(server: &Server) -> anyhow::Result<TcpListener> {
    let app = server.app();
    let listener = bind(&app)?;
    let address = listener.local_addr()?;
    let mut banner = format!("MCP servers listening on port {}\n", address.port());
    for domain in &app.driver.pipeline.registry.catalog().domains {
        let tools = count(domain.list(ListKind::Tools).count() as u64, "tool");
        let path = endpoint_path(&app.config.base_path, Some(domain.name()));
        banner += &format!("  {path} ({tools} registered)\n");
    }
    print(&banner)?;
    let path = format!("{}/console", app.config.base_path);
    if app.config.routes.paths().any(|served| served == path) {
        tracing::info!(target: "toolrack", "the console is at http://{address}{path}");
    }
    Ok(listener)
}

/// Logs an error if JSON-RPC arrives on stdin. A client that starts the server without the `stdio`
/// command would otherwise wait without any message.
fn warn_of_stdio_client(invocation: &Invocation) {
    if stdin().is_terminal() {
        return;
    }
    let fix = match invocation.name() {
        Some(name) => format!("make its command `{name} stdio`"),
        None => "add the argument `stdio` to its command".to_owned(),
    };
    spawn_thread("toolrack-stdin", move || {
        let is_json_rpc = |start: &[u8]| memchr::memmem::find(start, b"\"jsonrpc\"").is_some();
        if stdin().lock().fill_buf().is_ok_and(is_json_rpc) {
            tracing::error!(
                target: "toolrack",
                "a client is sending MCP on stdin, but this server listens on HTTP; {fix}",
            );
        }
    });
}
