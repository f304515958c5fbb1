//! The commands that bring a server to a client: `install`, `uninstall`, `bundle` and
//! `server-json`.

mod bundle;
mod client;
mod config;
mod dev;
mod entry;
mod file;
mod package;
mod server_json;
mod setup;
mod test_run;

use clap::{ArgMatches, Command};
use package::Package;
use toolrack_core::internal::Env;

use super::{
    invocation::Invocation,
    output::{CommandResult, finish},
};
use crate::server::Manifest;

pub(super) fn commands() -> [Command; 4] {
    [
        setup::install_command(),
        setup::uninstall_command(),
        bundle::command(),
        server_json::command(),
    ]
}

pub(super) fn run(
    manifest: &Manifest,
    env: Env,
    command: &str,
    matches: &ArgMatches,
    invocation: &Invocation,
) -> CommandResult {
    let package = Package::of(manifest, env, invocation.prefix());
    let output = match command {
        "install" => setup::install(&package, matches),
        "uninstall" => setup::uninstall(&package, matches),
        "bundle" => bundle::write(&package, matches),
        _ => server_json::describe(&package, matches),
    };
    finish(&output?, true)
}
