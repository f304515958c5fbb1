//! `grants` and `sign-out`: who is signed in, and ending that.

use anyhow::{anyhow, ensure};
use clap::{Arg, ArgMatches, Command};

use super::output::{CommandResult, finish};
use crate::server::{Builder, Mode, Server};

pub(super) fn commands() -> [Command; 2] {
    let owner = Arg::new("owner").value_name("OWNER").required(true);
    [
        Command::new("grants").about("List who is signed in, and with which clients"),
        Command::new("sign-out")
            .about("End one person's grants, and erase their stored tokens")
            .arg(owner.help("The first field in the output of `grants`, such as github:583231")),
    ]
}

pub(super) async fn run(builder: Builder, name: &str, matches: &ArgMatches) -> CommandResult {
    // Otherwise this process would open a store of its own, and report that nobody is signed in.
    let has_store = builder.store.is_some() || builder.env().get("MCP_STORE_URL").is_some();
    ensure!(
        has_store,
        "`{name}` needs the server's MCP_STORE_URL and MCP_STATE_KEY."
    );
    let server = builder.start_as(Mode::Local).await?;
    let outcome = match name {
        "grants" => list(&server).await,
        _ => {
            sign_out(
                &server,
                matches.get_one::<String>("owner").expect("it is required"),
            )
            .await
        }
    };
    server.shutdown().await;
    outcome.map_err(|error| anyhow!(server.redactor().redact(error.to_string())))
}

async fn list(server: &Server) -> CommandResult {
    let grants = server.grants().await.map_err(|error| anyhow!("{error}"))?;
    if grants.is_empty() {
        eprintln!("Nobody is signed in under this MCP_STATE_KEY.");
    }
    let lines: String = grants.iter().map(|grant| format!("{grant}\n")).collect();
    finish(&lines, true)
}

async fn sign_out(server: &Server, owner: &str) -> CommandResult {
    let was_signed_in = server
        .sign_out(owner)
        .await
        .map_err(|error| anyhow!("{error}"))?;
    ensure!(
        was_signed_in,
        "{owner} is not signed in. `grants` lists those who are."
    );
    finish(
        &format!(
            "{owner} is signed out, on every replica within 30 seconds. They can sign in again unless you change who is allowed.\n"
        ),
        true,
    )
}
