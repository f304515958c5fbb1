//! `check --token -`: whether the server would accept a token, and if not, why.

use std::{io, process::ExitCode};

use anyhow::ensure;
use clap::{Arg, ArgMatches};

use super::output::{CommandResult, print};
use crate::server::{Builder, Mode};

pub(super) fn arg() -> Arg {
    Arg::new("token")
        .long("token")
        .value_name("-")
        .help("Instead, read a token or an API key from stdin, and say what the server makes of it")
}

pub(super) async fn run(builder: Builder, matches: &ArgMatches) -> CommandResult {
    ensure!(
        matches
            .get_one::<String>("token")
            .is_some_and(|source| source == "-"),
        "Write --token - and send the token on stdin: other programs can read a command line."
    );
    let input = io::read_to_string(io::stdin())?;
    // It may be pasted with the rest of its header, or in quotes.
    let pasted = input.split_whitespace().next_back().unwrap_or_default();
    let token = pasted.trim_matches(['"', '\'', '\u{feff}']);
    ensure!(!token.is_empty(), "There is no token on stdin.");

    let server = builder.start_as(Mode::Listening).await?;
    let (verdict, code, lines) = match server.app().explain_token(token).await {
        Ok(lines) => ("accepted", ExitCode::SUCCESS, lines),
        Err(lines) => ("refused", ExitCode::FAILURE, lines),
    };
    server.shutdown().await;
    let mut report = format!("The token is {verdict}.\n");
    for line in lines {
        // The claims are someone else's text.
        report.extend(["  - ", &line.replace(char::is_control, "\u{fffd}"), "\n"]);
    }
    print(&report)?;
    Ok(code)
}
