//! A server's entry in a client's file: what ours holds, and whether one that is there is ours.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use clap::ArgMatches;
use fluent_uri::Uri;
use serde_json::{Map, Value};

use super::{
    client::Client,
    dev,
    package::{Package, selection},
};
use crate::cli::args::values;

/// The entry that the command line asks for.
pub(super) fn wanted(client: Client, package: &Package<'_>, matches: &ArgMatches) -> Result<Value> {
    let project = matches.get_flag("project");
    if let Some(url) = matches.get_one::<String>("url") {
        let options = ["domains", "env-file"];
        ensure!(
            !matches.get_flag("demo") && !options.iter().any(|id| matches.contains_id(id)),
            "A hosted server has its own settings, so --url takes no --domains, --demo or --env-file. For one domain, give its URL."
        );
        ensure!(
            !(parse_url(url)?.has_query() && project),
            "A project's file is shared, and the URL's query may hold a secret. Use --token-env."
        );
        let token = matches.get_one::<String>("token-env").map(String::as_str);
        // Capitals tell a name from a token that was pasted in its place.
        ensure!(
            token.is_none_or(|name| is_variable_name(name) && name == name.to_uppercase()),
            "--token-env takes a variable's name in capitals, such as SHOP_TOKEN, not the token."
        );
        return client.http_entry(url, token);
    }

    let options = server_options(matches)?;
    let is_dev = matches.get_flag("dev");
    let (command, args) = if is_dev {
        let features = matches.get_one::<String>("features").map(String::as_str);
        let args = [&dev::arguments(features)?, package.prefix, &options].concat();
        (dev::program()?, args)
    } else {
        (env::current_exe()?, package.stdio_arguments(&options))
    };
    let command = text_of(&command)?;
    if let Some(text) = args.iter().chain([&command]).find(|t| client.expands(t)) {
        let client = client.title();
        bail!("{client} would take part of {text} for a variable. Use a plainer path.");
    }
    let mut entry = client.stdio_entry(&command, &args);
    let mut variables = if is_dev { dev::variables() } else { Vec::new() };
    for word in values(matches, "env") {
        variables.push(variable(word, package, project)?);
    }
    for (name, value) in variables {
        ensure!(
            !client.expands(&value),
            "{} would take part of the value of {name} for a variable. Put it in a file, and pass --env-file.",
            client.title()
        );
        entry["env"][name] = value.into();
    }
    Ok(entry)
}

/// The options of this command that the server is to be started with.
pub(super) fn server_options(matches: &ArgMatches) -> Result<Vec<String>> {
    let mut options = selection(matches, None);
    if let Some(file) = matches.get_one::<PathBuf>("env-file") {
        let file = text_of(&std::path::absolute(file)?)?;
        options.extend(["--env-file".to_owned(), file]);
    }
    Ok(options)
}

/// Reads `NAME=VALUE`, or a `NAME` that is set here. No message quotes a value.
fn variable(word: &str, package: &Package<'_>, project: bool) -> Result<(String, String)> {
    let (name, value) = word.split_once('=').unzip();
    let name = name.unwrap_or(word);
    ensure!(
        is_variable_name(name),
        "--env takes NAME=VALUE, or the name of a variable that is set here."
    );
    let mut settings = package.settings.iter().chain(&package.general_settings);
    let setting = settings.find(|setting| setting.name.eq_ignore_ascii_case(name));
    let name = setting.map_or(name, |setting| &setting.name);
    let value = value.or(package.env.get(name).filter(|value| !value.is_empty()));
    let value =
        value.with_context(|| format!("{name} is not set here. Write --env {name}=VALUE."))?;
    ensure!(
        !project || setting.is_some_and(|setting| !setting.secret),
        "A project's file is shared, and {name} may be a secret. Put it in a file that git ignores, and pass --env-file."
    );
    Ok((name.to_owned(), value.to_owned()))
}

fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub(super) fn parse_url(url: &str) -> Result<Uri<&str>> {
    let parsed = Uri::parse(url).ok().filter(|url| {
        matches!(url.scheme().as_str(), "http" | "https")
            && url.authority().is_some_and(|a| !a.host().is_empty())
    });
    let parsed = parsed.context("That is no URL such as https://mcp.example.com/mcp.")?;
    ensure!(
        !parsed.authority().is_some_and(|a| a.has_userinfo()),
        "The URL holds a user name or a password, which would be written down. Leave them out."
    );
    Ok(parsed)
}

fn text_of(path: &Path) -> Result<String> {
    let text = path.to_str().map(str::to_owned);
    text.with_context(|| format!("The path {} is not UTF-8.", path.display()))
}

fn url_of(entry: &Value) -> Option<&str> {
    entry["url"].as_str().or(entry["httpUrl"].as_str())
}

/// Whether `entry` has this `url`, or starts this program. The program may have moved since, as
/// from `target/debug` to where `cargo install` puts it.
pub(super) fn is_ours(entry: &Value, url: Option<&str>) -> bool {
    let (Some(command), Ok(ours)) = (entry["command"].as_str(), env::current_exe()) else {
        return url.is_some() && url_of(entry) == url;
    };
    let command = Path::new(command);
    let mut args = entry["args"].as_array().into_iter().flatten();
    command == ours
        || (command.file_stem() == ours.file_stem() && args.any(|arg| arg == "stdio"))
        || dev::builds_this_program(command, &entry["args"])
}

/// Describes an entry for a message, without its arguments or its URL's path, which may hold
/// secrets.
pub(super) fn describe(entry: &Value) -> String {
    let url = url_of(entry).and_then(|url| Uri::parse(url).ok());
    match (entry["command"].as_str(), url.and_then(|u| u.authority())) {
        (Some(command), _) => {
            let program = command.split(" -").next().unwrap_or_default();
            format!("starts {program:?}")
        }
        (None, Some(authority)) => format!("connects to {}", authority.host()),
        (None, None) => "is not a server's entry".to_owned(),
    }
}

/// Merges `wanted` into the `old` entry, which keeps what a person has added, such as variables,
/// headers and timeouts. Returns `None` if there are such additions and the transport changes,
/// since they would not fit the other transport.
pub(super) fn update(old: &Value, wanted: &Value) -> Option<Value> {
    let old = old.as_object()?;
    if old.contains_key("command") != wanted.get("command").is_some() {
        let is_bare = old
            .keys()
            .all(|k| ["type", "command", "args"].contains(&&**k));
        return is_bare.then(|| wanted.clone());
    }
    let mut updated = old.clone();
    merge(&mut updated, wanted.as_object()?);
    Some(updated.into())
}

fn merge(old: &mut Map<String, Value>, new: &Map<String, Value>) {
    for (key, value) in new {
        match (old.get_mut(key), value) {
            (Some(Value::Object(old)), Value::Object(new)) => merge(old, new),
            _ => drop(old.insert(key.clone(), value.clone())),
        }
    }
}
