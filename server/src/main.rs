//! The deployable server: every domain in one binary.

use std::{
    io::{self, Write},
    process::ExitCode,
    sync::Arc,
};

use toolrack::{Server, ToolError};
use toolrack_gateway::Gateway;
use toolrack_workbench::Lens;

toolrack::link!(
    toolrack_basics,
    toolrack_screener,
    toolrack_search,
    toolrack_workbench
);

/// glibc keeps freed memory for each thread, so the peak under large requests would grow with the
/// number of cores. mimalloc shares it between threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let server = Server::builder().provider(Gateway::from_settings());
    let server = server.command(
        "list-owners",
        "List who has workbench data, and how much",
        list_owners,
    );
    let server = server.command(
        "move-owner",
        "Give one caller's workbench data to another: move-owner FROM TO",
        move_owner,
    );
    server.run_main()
}

async fn list_owners(server: Server) -> Result<(), ToolError> {
    let owners = workbench(&server)?.owners().await?;
    if owners.is_empty() {
        eprintln!("This database holds nobody's data. If it should, check WORKBENCH_DATABASE_URL.");
    }
    for (owner, counts) in owners {
        // An id is someone else's text.
        let owner = owner.replace(char::is_control, "\u{fffd}");
        writeln!(io::stdout(), "{owner}\t{counts}")?;
    }
    Ok(())
}

async fn move_owner(server: Server) -> Result<(), ToolError> {
    let [from, to] = server.arguments() else {
        return Err(ToolError::bad_input(
            "Write move-owner FROM TO, as in move-owner local key:ada or move-owner user:ada acme/user:ada.",
        ));
    };
    let moved = workbench(&server)?.move_owner(from, to).await?;
    println!("Moved from {from} to {to}: {moved}");
    Ok(())
}

fn workbench(server: &Server) -> Result<Arc<Lens>, ToolError> {
    server.try_state::<Lens>().ok_or_else(|| {
        ToolError::bad_input(
            "The workbench is off. Set WORKBENCH_DATABASE_URL, and pass --domains lens.",
        )
    })
}
