//! The command line of every Toolrack binary.

mod call;
mod check;
#[cfg(feature = "http")]
mod check_token;
mod contract;
mod docs;
#[cfg(feature = "install")]
mod install;
mod lint;
mod list;
#[cfg(feature = "http")]
mod listen;
mod log_line;
mod log_queue;
mod logging;
mod output;
mod own;
mod panics;
mod serve;
mod settings;
mod signals;
mod traces;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use toolrack_core::{
    StartupError,
    internal::{Env, Implementation, split_list},
    util::pin_in_place,
};

use self::output::Outcome;
use crate::{
    server::{Builder, Manifest},
    settings::Transport,
};

impl Builder {
    /// A whole `main`: [`run_cli`](Self::run_cli) on a runtime of its own, as `toolrack::main!` does.
    pub fn run_main(self) -> ExitCode {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .enable_all()
            // MCP_MAX_IN_FLIGHT bounds plain functions. At tokio's 512, a stuck one would take every
            // thread, also those for files and DNS.
            .max_blocking_threads(16_384)
            .build();
        let runtime = runtime.expect("the operating system gives threads and timers");
        let code = runtime.block_on(self.run_cli());
        // Waiting would let a tool's blocking work outlast the shutdown deadline.
        runtime.shutdown_background();
        code
    }

    /// Runs the command line: reads the arguments and `.env`, installs the logger, and serves or
    /// runs a subcommand. Return its code from `main`.
    pub async fn run_cli(self) -> ExitCode {
        let words = Words::of_process(&self);
        pin_in_place(|| run(self, words))
            .await
            .unwrap_or_else(|error| {
                eprintln!("{error:#}");
                ExitCode::FAILURE
            })
    }
}

/// What the command line says.
#[derive(Default)]
struct Words {
    env_file: Option<PathBuf>,
    domains: Option<String>,
    demo: bool,
    subcommand: Option<(String, ArgMatches)>,
}

impl Words {
    fn of_process(builder: &Builder) -> Self {
        // A client waits for this one, and describing every command is a tenth of that wait.
        if std::env::args_os().skip(1).eq(["stdio"]) {
            return Self {
                subcommand: Some(("stdio".to_owned(), ArgMatches::default())),
                ..Self::default()
            };
        }
        let mut matches = command(builder).get_matches();
        Self {
            env_file: matches.remove_one("env-file"),
            domains: matches.remove_one("domains"),
            demo: matches.get_flag("demo"),
            subcommand: matches.remove_subcommand(),
        }
    }
}

/// Apart, so that a start which skips it does not touch its large stack frame.
#[inline(never)]
fn command(builder: &Builder) -> Command {
    let Implementation { name, version, .. } = builder.identity();
    let global =
        |name: &'static str, help: &'static str| Arg::new(name).long(name).global(true).help(help);
    let command = Command::new(name)
        .version(version)
        .about(match cfg!(feature = "http") {
            true => "An MCP server. With no command, it serves HTTP.",
            false => "An MCP server. With no command, it serves stdio.",
        })
        .args([
            global("domains", "Only these domains, separated by commas").value_name("A,B"),
            global("demo", "Let domains use their bundled sample data").action(ArgAction::SetTrue),
            global("env-file", "Read settings from this file instead of ./.env")
                .value_name("FILE")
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
    command.subcommands(own::commands(builder))
}

async fn run(mut builder: Builder, words: Words) -> Outcome {
    let command = (words.subcommand.as_ref()).map(|(name, matches)| (name.as_str(), matches));
    let subcommand = command.map(|(name, _)| name);
    let serves_stdio = |builder: &Builder| match subcommand {
        None if cfg!(not(feature = "http")) => Ok(true),
        None => Transport::load(&builder.env()).map(|transport| transport == Transport::Stdio),
        Some(name) => Ok(name == "stdio"),
    };
    // A stdio client chooses the folder, so a `.env` there may be anybody's.
    let on_stdio = serves_stdio(&builder)?;
    let usual_file = Some(Path::new(".env")).filter(|file| file.is_file() && !on_stdio);
    if let Some(file) = words.env_file.as_deref().or(usual_file) {
        builder.env_file = Env::of_file(file).map_err(StartupError::from)?;
    }
    if let Some(domains) = &words.domains {
        anyhow::ensure!(
            split_list(Some(domains)).next().is_some(),
            "--domains needs at least one name"
        );
        builder = builder.domains(split_list(Some(domains)));
    }
    if words.demo {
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
        Some((name, matches)) if !serves => own::run(builder, name, matches).await,
        #[cfg(feature = "http")]
        _ if !serves_stdio(&builder)? => listen::run(builder).await,
        _ => serve::stdio(builder).await,
    }
}

/// What would be served, for the commands that need no settings.
async fn describe(builder: &Builder) -> Result<Manifest, StartupError> {
    let manifest = builder.manifest().await;
    builder.stop_providers().await;
    for (_, why) in manifest.iter().flat_map(|manifest| &manifest.unlisted) {
        eprintln!("Left out: {why}");
    }
    manifest
}
