//! The commands that the user has added with `Builder::command`.

use std::process::ExitCode;

use anyhow::anyhow;
use clap::{Arg, ArgMatches, Command};
use toolrack_core::util::catch_panic;

use super::{args::values, output::CommandResult, panics::log_panics};
use crate::server::{Builder, Mode};

pub(super) fn commands(builder: &Builder) -> impl Iterator<Item = Command> {
    builder.commands.iter().map(|command| {
        let arguments = Arg::new("arguments").value_name("ARGUMENT").num_args(0..);
        Command::new(command.name.clone())
            .about(command.about.clone())
            .arg(arguments)
    })
}

pub(super) async fn run(mut builder: Builder, name: &str, matches: &ArgMatches) -> CommandResult {
    let commands = &mut builder.commands;
    let index = commands.iter().position(|command| command.name == name);
    let command = commands.swap_remove(index.expect("clap knows no other"));
    builder.arguments = values(matches, "arguments").cloned().collect();
    let server = builder.start_as(Mode::Local).await?;
    let redactor = server.redactor();
    log_panics(redactor.clone());
    let result = catch_panic((command.run)(server.clone())).await;
    server.shutdown().await;
    let error = match result {
        Ok(Ok(())) => return Ok(ExitCode::SUCCESS),
        // The operator may read what the model may not.
        Ok(Err(error)) => format!("{error:?}"),
        Err(panicked) => panicked.to_string(),
    };
    Err(anyhow!(redactor.redact(error)))
}
