//! `server-json`: the server's entry for the MCP registry.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::{ArgMatches, Command, value_parser};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use toolrack_core::internal::Variable;

use super::{
    entry::parse_url,
    package::{Package, choices, is_name_char, kind},
};
use crate::cli::{
    args::{flag, option},
    output::{as_text, first_sentence},
};

const SCHEMA: &str = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json";
const MAX_NAME_LENGTH: usize = 200;
const MAX_DESCRIPTION_LENGTH: usize = 100;

pub(super) fn command() -> Command {
    Command::new("server-json")
        .about("Print this server's entry for the MCP registry")
        .args([
            option(
                "name",
                "NAMESPACE/NAME",
                "The default is io.github.OWNER/SERVER",
            ),
            option(
                "description",
                "TEXT",
                "The default is the one in Cargo.toml",
            ),
            option("repository", "URL", "The default is the one in Cargo.toml"),
            option("url", "URL", "List a hosted server at this address"),
            option(
                "bundle",
                "FILE.mcpb",
                "List this bundle, as a file of the GitHub release",
            )
            .value_parser(value_parser!(PathBuf)),
            flag(
                "crate",
                "List the crate, which is the default without --url and --bundle",
            ),
        ])
}

pub(super) fn describe(package: &Package<'_>, matches: &ArgMatches) -> Result<String> {
    let option = |name| matches.get_one::<String>(name).map(String::as_str);
    let repository = option("repository").or(package.repository());
    let repository = repository.map(|url| url.trim_end_matches('/').trim_end_matches(".git"));
    let github = repository.and_then(|url| {
        let mut path = url.strip_prefix("https://github.com/")?.split('/');
        Some((path.next()?, path.next()?))
    });
    let default_name = github.map(|(owner, _)| format!("io.github.{owner}/{}", package.name));
    let name = option("name").or(default_name.as_deref()).context(
        "The registry needs a name such as io.github.you/shop. Pass --name, or set `repository` in Cargo.toml to the server's on GitHub.",
    )?;
    ensure!(
        is_registry_name(name),
        "The registry takes a name such as io.github.you/shop or com.example/shop, not {name:?}."
    );
    let fits = |text: &str| (1..=MAX_DESCRIPTION_LENGTH).contains(&text.chars().count());
    let description = match option("description") {
        Some(given) => given.to_owned(),
        None if fits(&package.description) => package.description.clone(),
        None => first_sentence(&package.description),
    };
    ensure!(
        fits(&description),
        "The registry takes a description of 1 to {MAX_DESCRIPTION_LENGTH} characters. Pass --description."
    );

    let mut entry = json!({
        "$schema": SCHEMA,
        "name": name,
        "description": description,
        "version": package.manifest.identity.version,
    });
    let github = github.map(|(owner, name)| format!("https://github.com/{owner}/{name}"));
    if let Some(url) = repository {
        parse_url(url).context("The repository cannot be listed")?;
        match &github {
            Some(url) => entry["repository"] = json!({ "url": url, "source": "github" }),
            None if url.starts_with("https://gitlab.com/") => {
                entry["repository"] = json!({ "url": url, "source": "gitlab" });
            }
            None => entry["websiteUrl"] = url.into(),
        }
    }
    let mut packages = Vec::new();
    if let Some(file) = matches.get_one::<PathBuf>("bundle") {
        let github = github.context("--bundle needs a repository on GitHub. Pass --repository.")?;
        packages.push(bundle(file, &github, &package.manifest.identity.version)?);
    }
    if matches.get_flag("crate") || (packages.is_empty() && option("url").is_none()) {
        packages.push(cargo_package(package, matches)?);
        eprintln!("The crate's README must show this text, outside a comment: mcp-name: {name}");
    }
    if !packages.is_empty() {
        entry["packages"] = packages.into();
    }
    if let Some(url) = option("url") {
        parse_url(url)?;
        entry["remotes"] = json!([{ "type": "streamable-http", "url": url }]);
    }
    Ok(format!("{entry:#}\n"))
}

fn is_registry_name(name: &str) -> bool {
    let is_part =
        |part: &str| !part.is_empty() && part.chars().all(|c| is_name_char(c) || c == '.');
    name.len() <= MAX_NAME_LENGTH
        && name.split_once('/').is_some_and(|(namespace, name)| {
            is_part(namespace) && !namespace.contains('_') && is_part(name)
        })
}

fn bundle(file: &Path, repository: &str, version: &str) -> Result<Value> {
    let bytes = fs::read(file).with_context(|| format!("Cannot read {}", file.display()))?;
    let hash = Sha256::digest(bytes);
    let hash: String = hash.iter().map(|byte| format!("{byte:02x}")).collect();
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    // GitHub renames a file with other characters.
    ensure!(
        name.ends_with(".mcpb") && name.chars().all(|c| is_name_char(c) || c == '.'),
        "Give the bundle a name of ASCII letters, digits, `-` and `_` that ends in .mcpb."
    );
    Ok(json!({
        "registryType": "mcpb",
        "identifier": format!("{repository}/releases/download/v{version}/{name}"),
        "fileSha256": hash,
        "transport": { "type": "stdio" },
    }))
}

fn cargo_package(package: &Package<'_>, matches: &ArgMatches) -> Result<Value> {
    let cargo = package.cargo.context(
        "The crate's name is unknown. Call `toolrack::link!()` in it, or pass --url or --bundle.",
    )?;
    let arguments: Vec<_> = (package.shipped_arguments(matches).iter())
        .map(|value| json!({ "type": "positional", "value": value }))
        .collect();
    Ok(json!({
        "registryType": "cargo",
        "identifier": cargo.package,
        "version": cargo.version,
        "transport": { "type": "stdio" },
        "packageArguments": arguments,
        "environmentVariables": package.settings.iter().map(variable).collect::<Vec<_>>(),
    }))
}

fn variable(setting: &Variable) -> Value {
    let mut variable = json!({
        "name": setting.name,
        "description": setting.description,
        "format": kind(setting),
        "isRequired": setting.required,
        "isSecret": setting.secret,
    });
    if let Some(default) = &setting.default {
        variable["default"] = as_text(default).into();
    }
    if let choices @ [_, ..] = &choices(setting)[..] {
        variable["choices"] = choices.into();
    }
    variable
}
