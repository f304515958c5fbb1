//! `cargo toolrack`: writes a new server, domain or tool, and rebuilds a running server on save.

mod cargo;
mod changes;
mod dev;
mod domain;
mod insert;
mod name;
mod new;
mod paths;
mod source;
mod tool;
mod workers;

use std::{path::PathBuf, process::ExitCode};

use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command, value_parser};

use crate::new::{Dependency, Host};

fn main() -> ExitCode {
    // Cargo passes the subcommand's own name first.
    let mut args: Vec<_> = std::env::args_os().collect();
    if args.get(1).is_some_and(|first| first == "toolrack") {
        args.remove(1);
    }
    if args
        .get(1)
        .is_some_and(|first| first == dev::stand_in::COMMAND)
    {
        return dev::stand_in::run(&args[1..]);
    }
    match run(&command().get_matches_from(args)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn command() -> Command {
    let word = |name, help| Arg::new(name).required(true).help(help);
    let option = |name, value, help| Arg::new(name).long(name).value_name(value).help(help);
    let new = Command::new("new")
        .about("Write a server with one tested tool, in a new folder")
        .args([
            word("PATH", "The folder to make").value_parser(value_parser!(PathBuf)),
            option("name", "NAME", "The package's name, if not the folder's"),
            Arg::new("workers")
                .long("workers")
                .action(ArgAction::SetTrue)
                .help("Write a Cloudflare Worker"),
            option("version", "VERSION", "Depend on this release of Toolrack"),
            option("git", "URL", "Depend on Toolrack in this git repository"),
            option("path", "FOLDER", "Depend on this checkout of Toolrack")
                .value_parser(value_parser!(PathBuf)),
        ])
        .group(ArgGroup::new("source").args(["version", "git", "path"]));
    let domain = Command::new("domain")
        .about("Add a domain to this package")
        .arg(word("NAME", "The domain's name and route, such as orders"));
    let tool = Command::new("tool")
        .about("Add a tool, with its test, to a domain of this package")
        .args([
            word("DOMAIN", "The domain's name"),
            word("NAME", "The tool's name, verb first, such as get_order"),
        ]);
    Command::new("cargo-toolrack")
        .bin_name("cargo toolrack")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([new, domain, tool, dev::command()])
}

fn run(matches: &ArgMatches) -> anyhow::Result<()> {
    let (command, matches) = matches.subcommand().expect("required");
    let option = |name| matches.get_one::<String>(name).cloned();
    let word = |name| option(name).expect("required");
    match command {
        "dev" => dev::run(matches),
        "domain" => domain::add(&word("NAME")),
        "tool" => tool::add(&word("DOMAIN"), &word("NAME")),
        _ => {
            let dependency = (option("version").map(Dependency::Version))
                .or(option("git").map(Dependency::Git))
                .or(matches.get_one("path").cloned().map(Dependency::Path));
            let folder: &PathBuf = matches.get_one("PATH").expect("required");
            let host = match matches.get_flag("workers") {
                true => Host::Workers,
                false => Host::Native,
            };
            new::create(
                folder,
                option("name"),
                host,
                &dependency.unwrap_or_default(),
            )
        }
    }
}
