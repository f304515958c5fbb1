//! The server that clients talk to while theirs has never built, or does not start.
//!
//! A client gives up on a server that fails its handshake, and a model cannot call one that lists no
//! tool. So this program starts itself as a server with one tool. The proxy answers each call of it
//! with the errors, as it answers any call then.

use std::{env, ffi::OsString, io, process::ExitCode};

use serde_json::Value;
use tokio::process::Command;
use toolrack::{Builder, Ctx, Server, Tool};

use super::process::Transport;

/// The first argument that makes this program the stand-in.
pub const COMMAND: &str = "dev-stand-in";

pub fn builder(allowed_origins: &str) -> Builder {
    let description = "Shows why this server does not build or start. Its own tools are listed once that is fixed.";
    let tool = Tool::new("dev", "get_build_errors", description)
        .read_only()
        .handler(|_: Ctx, _: Value| async { "There are none." });
    Server::builder()
        .name("cargo-toolrack", env!("CARGO_PKG_VERSION"))
        .without_environment()
        .setting("MCP_ALLOWED_ORIGINS", allowed_origins)
        .tool(tool)
}

pub fn command(transport: Transport, allowed_origins: &str) -> io::Result<Command> {
    let program = env::current_exe()?;
    let mut command = Command::new(&program);
    // It must not read the project's `.env`.
    command.current_dir(program.with_file_name(""));
    command.args([COMMAND, transport.command()]);
    command.env("MCP_ALLOWED_ORIGINS", allowed_origins);
    Ok(command)
}

/// `arguments` start with [`COMMAND`].
#[tokio::main(flavor = "current_thread")]
pub async fn run(arguments: &[OsString]) -> ExitCode {
    let allowed_origins = env::var("MCP_ALLOWED_ORIGINS").unwrap_or_default();
    let builder = builder(&allowed_origins).setting("RUST_LOG", "error");
    builder.run_cli_from(arguments).await
}
