//! The command line of every Toolrack binary.
//!
//! Each subcommand has a module that declares its arguments in `command` and runs it in `run`. All
//! changes to the process are made from here, so that a program which embeds the server gets none:
//! the logger, the panic hook, the signal handlers and the watchdog thread.

mod args;
mod call;
mod check;
#[cfg(feature = "http")]
mod check_token;
mod contract;
mod custom;
mod docs;
#[cfg(feature = "install")]
mod install;
mod lint;
mod list;
#[cfg(feature = "http")]
mod listen;
mod log_queue;
mod logging;
#[cfg(feature = "otel")]
mod otlp;
mod output;
mod panics;
mod serve;
mod settings;
mod signals;
mod watchdog;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{ArgMatches, Command, value_parser};
use toolrack_core::{
    StartupError,
    internal::{Env, Implementation, split_list},
};

use self::{
    args::{flag, option},
    output::CommandResult,
};
use crate::{
    server::{Builder, Manifest},
    settings::{CommandSettings, Transport},
};

impl Builder {
    /// A whole `main`, as `toolrack::main!` has: [`run_cli`](Self::run_cli) on a Tokio runtime that
    /// it builds. That runtime keeps serving even while a tool blocks one of its workers.
    pub fn run_main(self) -> ExitCode {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        runtime
            .enable_all()
            // MCP_MAX_IN_FLIGHT already limits the calls of plain functions. With Tokio's default
            // of 512, calls that hang would also take the threads that files and DNS need.
            .max_blocking_threads(16_384);
        let runtime = watchdog::build_runtime(&mut runtime)
            .expect("the operating system gives threads and timers");
        let code = runtime.block_on(self.run_cli());
        // Waiting would let a tool's blocking work outlast the shutdown deadline.
        runtime.shutdown_background();
        code
    }

    /// Runs the command line: reads the arguments and `.env`, installs the logger, and serves or
    /// runs a subcommand. Return its code from `main`.
    pub async fn run_cli(self) -> ExitCode {
        let matches = command(&self).get_matches();
        Box::pin(run(self, matches)).await.unwrap_or_else(|error| {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        })
    }
}

fn command(builder: &Builder) -> Command {
    let Implementation { name, version, .. } = builder.identity();
    let command = Command::new(name)
        .version(version)
        .about(if cfg!(feature = "http") {
            "An MCP server. With no command, it serves HTTP."
        } else {
            "An MCP server. With no command, it serves stdio."
        })
        .args([
            option("domains", "A,B", "Only these domains, separated by commas").global(true),
            flag("demo", "Let domains use their bundled sample data").global(true),
            option(
                "env-file",
                "FILE",
                "Read settings from this file instead of ./.env",
            )
            .global(true)
            .value_parser(value_parser!(PathBuf)),
        ])
        .subcommands([
            Command::new("stdio").about("Serve one client on stdin and stdout"),
            list::command(),
            settings::command(),
            call::command(),
            #[cfg(feature = "http")]
            check::command().arg(check_token::arg()),
            #[cfg(not(feature = "http"))]
            check::command(),
            lint::command(),
            contract::command(),
            docs::command(),
        ]);
    #[cfg(feature = "install")]
    let command = command.subcommands(install::commands());
    command.subcommands(custom::commands(builder))
}

async fn run(mut builder: Builder, matches: ArgMatches) -> CommandResult {
    let command = matches.subcommand();
    let subcommand = command.map(|(name, _)| name);
    let serves_stdio = |builder: &Builder| match subcommand {
        None if cfg!(not(feature = "http")) => Ok(true),
        None => transport(builder).map(|transport| transport == Transport::Stdio),
        Some(name) => Ok(name == "stdio"),
    };
    // A stdio client chooses the folder, so a `.env` there may be anybody's.
    let on_stdio = serves_stdio(&builder)?;
    let default_file = Some(Path::new(".env")).filter(|file| file.is_file() && !on_stdio);
    let given_file = matches.get_one("env-file").map(PathBuf::as_path);
    if let Some(file) = given_file.or(default_file) {
        builder.env_file = Env::of_file(file).map_err(StartupError::from)?;
    }
    if let Some(domains) = matches.get_one::<String>("domains") {
        anyhow::ensure!(
            split_list(Some(domains)).next().is_some(),
            "--domains needs at least one name"
        );
        builder = builder.domains(split_list(Some(domains)));
    }
    if matches.get_flag("demo") {
        builder = builder.demo();
    }

    let serves = matches!(subcommand, None | Some("stdio"));
    let _logger = logging::install(&builder, serves);
    match command {
        Some(("list", matches)) => list::run(&describe(&builder).await?, matches),
        Some(("settings", _)) => settings::run(&describe(&builder).await?),
        Some(("lint", matches)) => lint::run(&describe(&builder).await?, matches),
        Some(("contract", matches)) => contract::run(&describe(&builder).await?, matches),
        Some(("docs", matches)) => docs::run(&describe(&builder).await?, matches),
        Some(("call", matches)) => call::run(builder, matches).await,
        #[cfg(feature = "http")]
        Some(("check", matches)) if matches.contains_id("token") => {
            check_token::run(builder, matches).await
        }
        Some(("check", _)) => check::run(builder).await,
        #[cfg(feature = "install")]
        Some((name @ ("install" | "uninstall" | "bundle" | "server-json"), matches)) => {
            install::run(&describe(&builder).await?, builder.env(), name, matches)
        }
        Some((name, matches)) if !serves => custom::run(builder, name, matches).await,
        #[cfg(feature = "http")]
        _ if !serves_stdio(&builder)? => listen::run(builder).await,
        _ => serve::stdio(builder).await,
    }
}

/// Lists what the server would serve without starting it, for the commands that need no settings.
async fn describe(builder: &Builder) -> Result<Manifest, StartupError> {
    let manifest = builder.manifest().await;
    builder.stop_providers().await;
    for (_, why) in manifest.iter().flat_map(|manifest| &manifest.unlisted) {
        eprintln!("Left out: {why}");
    }
    manifest
}

/// The transport that `MCP_TRANSPORT` names.
fn transport(builder: &Builder) -> Result<Transport, StartupError> {
    let mut problems = StartupError::default();
    let settings: CommandSettings = builder.env().load(&mut problems);
    problems.into_result().map(|()| settings.mcp_transport)
}
