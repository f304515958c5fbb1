//! `dev`: serves a package's server, and rebuilds it on save while its clients stay connected.
//!
//! The `supervisor` watches the `sources`, runs the `build`, and keeps one server `process` running.
//! In front of it is a proxy for `stdio` or `http`, which asks the supervisor where to send each
//! request, and so holds the request for as long as a build takes. The server is started with one of
//! the runtime's hidden commands, `dev-stdio` or `dev-http`.

mod build;
mod http;
mod log;
mod message;
mod process;
mod settings;
mod sources;
pub mod stand_in;
mod stdio;
mod supervisor;

use std::{io, path::PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use self::{build::Build, process::Transport, settings::Settings, supervisor::Supervisor};
use crate::cargo;

/// The options that go to `cargo build` as they are.
const CARGO_OPTIONS: [&str; 3] = ["package", "bin", "features"];

pub fn command() -> Command {
    let option = |name, value, help| Arg::new(name).long(name).value_name(value).help(help);
    Command::new("dev")
        .about("Serve this package, and rebuild it on save while clients stay connected")
        .args([
            Arg::new("stdio")
                .long("stdio")
                .action(ArgAction::SetTrue)
                .help("Serve one client on stdin and stdout, and not HTTP"),
            option("manifest-path", "FILE", "The package's Cargo.toml")
                .value_parser(value_parser!(PathBuf)),
            option("package", "NAME", "The package to build").short('p'),
            option("bin", "NAME", "The binary to run"),
            option("features", "A,B", "The Cargo features to turn on"),
            Arg::new("arguments")
                .value_name("ARGUMENT")
                .num_args(0..)
                .last(true)
                .help("For the server: its subcommand if it has one, and options such as --demo"),
        ])
}

pub fn run(matches: &ArgMatches) -> Result<()> {
    let arguments = matches.get_many::<String>("arguments");
    let arguments: Vec<_> = arguments.into_iter().flatten().cloned().collect();
    let transport = if matches.get_flag("stdio") {
        Transport::Stdio
    } else {
        Transport::Http
    };
    let given = |name: &str| Some(format!("--{name}={}", matches.get_one::<String>(name)?));
    let build = Build {
        manifest: manifest(matches)?,
        options: CARGO_OPTIONS.into_iter().filter_map(given).collect(),
    };
    let settings = Settings::new(transport, arguments)?;

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(async {
        let stopped = stop_signal().context("cannot listen for signals")?;
        let front = match transport {
            Transport::Stdio => None,
            Transport::Http => Some(http::Front::bind(&settings).await?),
        };
        let supervisor = Supervisor::start(build, settings)?;
        let serve = async {
            match front {
                Some(front) => front.serve(supervisor.clone()).await,
                None => stdio::serve(supervisor.clone()).await,
            }
        };
        let result = tokio::select! {
            result = serve => result,
            () = stopped => Ok(()),
        };
        supervisor.stop().await;
        result
    });
    // A read of stdin cannot be cancelled, so the runtime must not wait for it.
    runtime.shutdown_background();
    log::flush();
    result
}

/// Resolves at Ctrl-C or SIGTERM, which is how a client stops its server. If the signal ended this
/// process by itself, a build, or a server that hangs as it starts, would be left running.
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        (
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        )
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::windows::{ctrl_c, ctrl_close};
        (ctrl_c()?, ctrl_close()?)
    };
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

fn manifest(matches: &ArgMatches) -> Result<PathBuf> {
    let Some(given) = matches.get_one::<PathBuf>("manifest-path") else {
        return cargo::current_manifest();
    };
    ensure!(given.is_file(), "there is no file {}", given.display());
    Ok(std::path::absolute(given)?)
}
