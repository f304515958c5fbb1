//! The deployable server: every domain in one binary.

use std::process::ExitCode;

use toolrack::{Server, ToolError};
use toolrack_gateway::Gateway;
use toolrack_workbench::Lens;

toolrack::link!(
    toolrack_basics,
    toolrack_screener,
    toolrack_search,
    toolrack_workbench
);

fn main() -> ExitCode {
    let server = Server::builder().provider(Gateway::from_settings());
    let server = server.command(
        "move-owner",
        "Give one caller's workbench data to another: move-owner FROM TO",
        move_owner,
    );
    server.run_main()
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
    let moved = workbench.move_owner(from, to).await?;
    println!("Moved from {from} to {to}: {moved}");
    Ok(())
}
