//! The deployable server: every domain in one binary.

use std::{io, process::ExitCode};

use toolrack::{Server, ToolError, tokio::runtime};
use toolrack_gateway::Gateway;
use toolrack_workbench::Lens;

toolrack::link!(
    toolrack_basics,
    toolrack_screener,
    toolrack_search,
    toolrack_workbench
);

fn main() -> io::Result<ExitCode> {
    let server = Server::builder().provider(Gateway::from_settings());
    let server = server.command(
        "move-owner",
        "Give one caller's workbench data to another: move-owner FROM TO",
        move_owner,
    );
    // As in `toolrack::main!`: stuck plain functions must not take the threads for files and DNS.
    let runtime = runtime::Builder::new_multi_thread()
        .enable_all()
        .max_blocking_threads(16_384)
        .build()?;
    let code = runtime.block_on(server.run_cli());
    // Waiting would let a tool's blocking work outlast the shutdown deadline.
    runtime.shutdown_background();
    Ok(code)
}

async fn move_owner(server: Server) -> Result<(), ToolError> {
    let [from, to] = server.arguments() else {
        return Err(ToolError::bad_input(
            "Write move-owner FROM TO, as in move-owner local key:ada.",
        ));
    };
    let workbench = server.try_state::<Lens>().ok_or_else(|| {
        ToolError::bad_input(
            "The workbench is off. Set WORKBENCH_DATABASE_URL, and pass --domains lens.",
        )
    })?;
    // The operator may read the database's own words.
    let moved = workbench.move_owner(from, to).await;
    let moved = moved.map_err(|error| ToolError::internal(format!("{error:?}")))?;
    println!("Moved from {from} to {to}: {moved}");
    Ok(())
}
