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
mod cost;
mod custom;
mod dev;
mod docs;
#[cfg(feature = "sign-in")]
mod grants;
#[cfg(feature = "install")]
mod install;
mod invocation;
mod lint;
mod list;
mod list_events;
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
    ffi::OsString,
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
    invocation::Invocation,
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
        self.run_cli_from(std::env::args_os()).await
    }

    /// Runs the command line under a subcommand of your own program, as [`run_cli`](Self::run_cli)
    /// does. The first argument is that subcommand's name, as in clap, and a nested one is named as
    /// `"ai mcp"`. The help, the hints and the entries that `install` and `bundle` write have it too.
    ///
    /// ```no_run
    /// # #[tokio::main] async fn main() {
    /// // What `shop mcp list --json` runs.
    /// let code = toolrack::Server::builder().run_cli_from(["mcp", "list", "--json"]).await;
    /// # }
    /// ```
    pub async fn run_cli_from(
        self,
        arguments: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> ExitCode {
        Box::pin(parse_and_run(
            self,
            arguments.into_iter().map(Into::into).collect(),
        ))
        .await
    }

    /// Makes the command line serve stdio when it is given no command, so that clients which start
    /// the program without `stdio` keep working. `MCP_TRANSPORT=http` then serves HTTP.
    pub fn stdio_by_default(mut self) -> Self {
        self.is_stdio_by_default = true;
        self
    }
}

async fn parse_and_run(builder: Builder, arguments: Vec<OsString>) -> ExitCode {
    let name = arguments.first();
    let invocation = name.map_or_else(Invocation::default, |name| Invocation::named(name));
    let mut command = command(&builder);
    if let Some(name) = invocation.name() {
        command = command.bin_name(name);
    }
    match command.try_get_matches_from(arguments) {
        Ok(matches) => (run(builder, matches, &invocation).await).unwrap_or_else(|error| {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }),
        // This includes `--help`. Exiting here would skip what the program has left to do.
        Err(error) => {
            let _ = error.print();
            ExitCode::from(error.exit_code() as u8)
        }
    }
}

fn command(builder: &Builder) -> Command {
    let Implementation { name, version, .. } = builder.identity();
    let command = Command::new(name)
        .version(version)
        .about(if cfg!(feature = "http") && !builder.is_stdio_by_default {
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
        ])
        .subcommands(dev::commands());
    #[cfg(feature = "install")]
    let command = command.subcommands(install::commands());
    #[cfg(feature = "sign-in")]
    let command = command.subcommands(grants::commands());
    command.subcommands(custom::commands(builder))
}

async fn run(mut builder: Builder, matches: ArgMatches, invocation: &Invocation) -> CommandResult {
    let command = matches.subcommand();
    let subcommand = command.map(|(name, _)| name);
    let serves_stdio = |builder: &Builder| match subcommand {
        None if cfg!(not(feature = "http")) => Ok(true),
        None => transport(builder).map(|transport| transport == Transport::Stdio),
        Some(name) => Ok(matches!(name, "stdio" | dev::STDIO)),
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

    let serves = matches!(subcommand, None | Some("stdio" | dev::STDIO | dev::HTTP));
    let _logger = logging::install(&builder, serves);
    match command {
        Some(("list", matches)) => {
            let manifest = finish_listing(&builder, builder.configured_manifest().await).await?;
            report(&manifest, list::run(&manifest, matches))
        }
        Some(("settings", _)) => settings::run(&describe(&builder).await?, invocation),
        Some(("lint", matches)) => {
            let manifest = finish_listing(&builder, builder.configured_manifest().await).await?;
            report(&manifest, lint::run(&manifest, matches))
        }
        Some(("contract", matches)) => {
            let manifest = describe(&builder).await?;
            ensure_complete(&manifest)?;
            contract::run(&manifest, matches, invocation)
        }
        Some(("docs", matches)) => {
            let manifest = describe(&builder).await?;
            report(&manifest, docs::run(&manifest, matches, invocation))
        }
        Some(("call", matches)) => call::run(builder, matches, invocation).await,
        #[cfg(feature = "http")]
        Some(("check", matches)) if matches.contains_id("token") => {
            check_token::run(builder, matches).await
        }
        Some(("check", _)) => check::run(builder).await,
        #[cfg(feature = "install")]
        Some((name @ ("install" | "uninstall" | "bundle" | "server-json"), matches)) => {
            install::run(
                &describe(&builder).await?,
                builder.env(),
                name,
                matches,
                invocation,
            )
        }
        #[cfg(feature = "sign-in")]
        Some((name @ ("grants" | "sign-out"), matches)) => {
            grants::run(builder, name, matches).await
        }
        Some((dev::STDIO, _)) => dev::stdio(builder).await,
        Some((dev::HTTP, _)) => dev::http(builder).await,
        Some((name, matches)) if !serves => custom::run(builder, name, matches).await,
        #[cfg(feature = "http")]
        _ if !serves_stdio(&builder)? => listen::run(builder, invocation).await,
        _ => serve::stdio(builder).await,
    }
}

/// Lists what the server would serve without starting it, for the commands that need no settings.
async fn describe(builder: &Builder) -> Result<Manifest, StartupError> {
    finish_listing(builder, builder.manifest().await).await
}

/// Stops the providers, and names those that could not be listed.
async fn finish_listing(
    builder: &Builder,
    manifest: Result<Manifest, StartupError>,
) -> Result<Manifest, StartupError> {
    builder.stop_providers().await;
    for (_, why) in manifest
        .iter()
        .flat_map(|manifest| &manifest.missing_providers)
    {
        eprintln!("Left out: {why}");
    }
    manifest
}

/// Takes the result of a command that ran on what could be listed, and fails if that was not
/// everything.
fn report(manifest: &Manifest, result: CommandResult) -> CommandResult {
    ensure_complete(manifest)?;
    result
}

fn ensure_complete(manifest: &Manifest) -> anyhow::Result<()> {
    anyhow::ensure!(
        manifest.incomplete.is_empty(),
        "Not everything could be listed:\n  - {}",
        manifest.incomplete.join("\n  - ")
    );
    Ok(())
}

/// The transport that `MCP_TRANSPORT` names, or else the builder's default.
fn transport(builder: &Builder) -> Result<Transport, StartupError> {
    let env = builder.env();
    if builder.is_stdio_by_default && env.get("MCP_TRANSPORT").is_none() {
        return Ok(Transport::Stdio);
    }
    let mut problems = StartupError::default();
    let settings: CommandSettings = env.load(&mut problems);
    problems.into_result().map(|()| settings.mcp_transport)
}
