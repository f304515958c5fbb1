//! `install` and `uninstall`: this server's entry in a client's file.

use std::fmt::Write;

use anyhow::{Result, bail, ensure};
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::{
    client::Client,
    config::ConfigEntry,
    entry,
    file::Permissions,
    package::{Package, is_name_char},
    test_run,
};
use crate::cli::args::{flag, option};

fn command(name: &'static str, about: &'static str) -> Command {
    Command::new(name).about(about).args([
        Arg::new("client")
            .value_name("CLIENT")
            .required(true)
            .ignore_case(true)
            .value_parser(value_parser!(Client)),
        flag("project", "Use the current folder's file, not the user's"),
        option("name", "NAME", "The entry's name, if not the server's"),
        option("url", "URL", "The address of a hosted server"),
        flag("force", "Also if the entry may be another program's"),
    ])
}

pub(super) fn install_command() -> Command {
    let env = "Write this variable into the entry; without a value, as it is set here";
    let token = "The variable from which the client takes its API key";
    command("install", "Add this server to a client").args([
        option("env", "NAME[=VALUE]", env)
            .action(ArgAction::Append)
            .conflicts_with("url"),
        option("token-env", "NAME", token).requires("url"),
        flag(
            "dev",
            "Start it through `cargo toolrack dev`, which rebuilds it on save",
        )
        .conflicts_with("url"),
        option("features", "A,B", "The Cargo features to rebuild it with").requires("dev"),
        flag("print", "Print the entry, and write nothing"),
        flag("no-check", "Do not start the server first"),
    ])
}

pub(super) fn uninstall_command() -> Command {
    command("uninstall", "Remove this server from a client")
}

fn locate_entry(package: &Package<'_>, matches: &ArgMatches) -> Result<(Client, ConfigEntry)> {
    let client: Client = *matches.get_one("client").expect("required");
    let name = matches.get_one("name").unwrap_or(&package.name).clone();
    ensure!(
        !name.is_empty() && name.chars().all(is_name_char),
        "Clients take only ASCII letters, digits, `-` and `_` in a server's name."
    );
    let (file, permissions) = if matches.get_flag("project") {
        (client.project_file()?, Permissions::Default)
    } else {
        (client.user_file()?, Permissions::OwnerOnly)
    };
    let config = ConfigEntry {
        file,
        section: client.section(),
        name,
        permissions,
    };
    Ok((client, config))
}

pub(super) fn install(package: &Package<'_>, matches: &ArgMatches) -> Result<String> {
    let (client, config) = locate_entry(package, matches)?;
    let name = &config.name;
    let file = config.file.display();
    let wanted = entry::wanted(client, package, matches)?;
    if matches.get_flag("print") {
        eprintln!("For {file}:");
        return config.show(&wanted);
    }

    let url = matches.get_one::<String>("url").map(String::as_str);
    let old = config.read()?;
    let mut entry = wanted.clone();
    if let Some(old) = &old {
        let updated = entry::is_ours(old, url).then(|| entry::update(old, &entry));
        match updated {
            Some(Some(updated)) => entry = updated,
            _ if matches.get_flag("force") => {}
            Some(None) => bail!(
                "`{name}` in {file} has settings that a URL's entry cannot keep. Pass --force to drop them, or --name for a second entry."
            ),
            None => bail!(
                "{file} already has a `{name}`, which {}. Pass --force to replace it, or --name for a second entry.",
                entry::describe(old)
            ),
        }
    }
    let mut report = String::new();
    if url.is_none() && !matches.get_flag("no-check") {
        // Anybody may have written a project's file, and a variable such as LD_PRELOAD runs code.
        let mut tried = if matches.get_flag("project") {
            wanted
        } else {
            entry.clone()
        };
        // `dev` stays up when the server does not, so this build is tried without it.
        tried["args"] = package
            .stdio_arguments(&entry::server_options(matches)?)
            .into();
        report = test_run::check(client, package, &tried, matches)?;
    }
    if old.as_ref() == Some(&entry) {
        writeln!(report, "`{name}` is already in {file}.")?;
    } else {
        config.write(Some(&entry))?;
        let verb = if old.is_some() { "Updated" } else { "Added" };
        writeln!(report, "{verb} `{name}` in {file}.")?;
    }
    writeln!(report, "{}", client.next_step(matches.get_flag("project")))?;
    Ok(report)
}

pub(super) fn uninstall(package: &Package<'_>, matches: &ArgMatches) -> Result<String> {
    let (_, config) = locate_entry(package, matches)?;
    let name = &config.name;
    let file = config.file.display();
    let Some(old) = config.read()? else {
        return Ok(format!("There is no `{name}` in {file}.\n"));
    };
    let url = matches.get_one::<String>("url").map(String::as_str);
    ensure!(
        entry::is_ours(&old, url) || matches.get_flag("force"),
        "`{name}` in {file} {}, so it may be another program's. Pass --force to remove it.",
        entry::describe(&old)
    );
    config.write(None)?;
    Ok(format!("Removed `{name}` from {file}.\n"))
}
