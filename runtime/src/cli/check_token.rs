//! `check --token -`: whether the server would accept a token, and if not, why.

use std::io;

use anyhow::ensure;
use clap::{Arg, ArgMatches};
use toolrack_core::{Caller, extension::TokenReport};

use super::{
    args::{option, values},
    output::{CommandResult, finish},
};
use crate::server::{Builder, Mode};

pub(super) fn arg() -> Arg {
    let help =
        "Instead, read a token or an API key from stdin, and say what the server makes of it";
    option("token", "-", help)
}

pub(super) async fn run(builder: Builder, matches: &ArgMatches) -> CommandResult {
    ensure!(
        values(matches, "token").eq(["-"]),
        "Write --token - and send the token on stdin: other programs can read a command line."
    );
    let input = io::read_to_string(io::stdin())?;
    // It may be pasted with the rest of its header, or in quotes.
    let pasted = input.split_whitespace().next_back().unwrap_or_default();
    let token = pasted.trim_matches(['"', '\'', '\u{feff}']);
    ensure!(!token.is_empty(), "There is no token on stdin.");

    let server = builder.start_as(Mode::Listening).await?;
    let mut report = TokenReport {
        caller: None,
        notes: vec!["It is not in MCP_API_KEYS, and MCP_OAUTH_ISSUER is not set.".to_owned()],
    };
    for authenticator in &server.app().config.auth.authenticators {
        if report.caller.is_none()
            && let Some(found) = authenticator.explain(token).await
        {
            report = found;
        }
    }
    server.shutdown().await;
    let is_accepted = report.caller.is_some();
    let verdict = if is_accepted { "accepted" } else { "refused" };
    let mut text = format!("The token is {verdict}.\n");
    for line in report.caller.iter().flat_map(describe).chain(report.notes) {
        // The claims are someone else's text, and must not control the terminal.
        text.extend(["  - ", &line.replace(char::is_control, "\u{fffd}"), "\n"]);
    }
    finish(&text, is_accepted)
}

fn describe(caller: &Caller) -> Vec<String> {
    // A group's name may hold spaces, and is still one scope.
    let quoted = |scope: &String| {
        if scope.contains(char::is_whitespace) {
            format!("{scope:?}")
        } else {
            scope.clone()
        }
    };
    let scopes = match caller.listed_scopes() {
        None => "all".to_owned(),
        Some([]) => "none".to_owned(),
        Some(held) => held.iter().map(quoted).collect::<Vec<_>>().join(" "),
    };
    let mut lines = Vec::from_iter(caller.id().map(|id| format!("Caller: {id}")));
    lines.extend(caller.tenant().map(|tenant| format!("Tenant: {tenant}")));
    lines.push(format!("Scopes: {scopes}"));
    lines
}
