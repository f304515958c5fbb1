//! `bundle`: an MCP Bundle, which is a zip of binaries and a manifest with a form for the settings.

use std::{collections::BTreeMap, env, fs, io::Write, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use flate2::{Compression, write::DeflateEncoder};
use rawzip::{CompressionMethod, ZipArchiveWriter};
use serde_json::{Map, Value, json};
use toolrack_core::internal::Variable;

use super::{
    file::{self, Permissions},
    package::{Package, choices, kind},
};
use crate::cli::{
    args::option,
    output::{as_text, first_sentence},
};

pub(super) fn command() -> Command {
    Command::new("bundle")
        .about("Write an MCP Bundle, which a desktop app installs with one click")
        .args([
            Arg::new("file")
                .value_name("FILE.mcpb")
                .required(true)
                .value_parser(value_parser!(PathBuf)),
            option(
                "binary",
                "FILE",
                "This server, built for one system; repeat it. The default is this binary",
            )
            .action(ArgAction::Append)
            .value_parser(value_parser!(PathBuf)),
        ])
}

pub(super) fn write(package: &Package<'_>, matches: &ArgMatches) -> Result<String> {
    let path: &PathBuf = matches.get_one("file").expect("required");
    // This keeps a mistake in the order of the arguments from overwriting a binary.
    ensure!(
        path.extension().is_some_and(|end| end == "mcpb"),
        "A bundle's name ends in .mcpb, such as {}.mcpb.",
        package.name
    );
    let this = env::current_exe()?;
    let given = matches.get_many::<PathBuf>("binary");
    let mut binaries = BTreeMap::new();
    for binary in given.map_or(vec![&this], Iterator::collect) {
        let shown = binary.display();
        let bytes = fs::read(binary).with_context(|| format!("Cannot read {shown}"))?;
        let platform = platform_of(&bytes)
            .with_context(|| format!("{shown} is not a program for Linux, macOS or Windows."))?;
        if binaries.insert(platform, bytes).is_some() {
            bail!(
                "{shown} is a second binary for {platform}. A bundle has one for each system, whatever the processor."
            );
        }
    }

    let platforms: Vec<_> = binaries.keys().copied().collect();
    let manifest = manifest(package, &platforms, &package.shipped_arguments(matches));
    let mut zip = ZipArchiveWriter::new(Vec::new());
    let manifest = format!("{manifest:#}\n");
    add(&mut zip, "manifest.json", manifest.as_bytes(), 0o100_644)?;
    for (platform, bytes) in &binaries {
        let name = path_in_bundle(package, platform);
        add(&mut zip, &name, bytes, 0o100_755)?;
    }
    let shown = path.display();
    file::replace(path, &zip.finish()?, Permissions::Default)
        .with_context(|| format!("Cannot write {shown}"))?;
    Ok(format!("Wrote {shown}, for {}.\n", platforms.join(", ")))
}

/// The binary's operating system, named as in Node's `process.platform`, which the manifest uses.
fn platform_of(binary: &[u8]) -> Option<&'static str> {
    match binary {
        [0x7f, b'E', b'L', b'F', ..] => Some("linux"),
        // Mach-O, for one processor or universal.
        [0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, ..] => Some("darwin"),
        [b'M', b'Z', ..] => Some("win32"),
        _ => None,
    }
}

fn path_in_bundle(package: &Package<'_>, platform: &str) -> String {
    let suffix = if platform == "win32" { ".exe" } else { "" };
    format!("server/{platform}/{}{suffix}", package.name)
}

fn add(zip: &mut ZipArchiveWriter<Vec<u8>>, name: &str, bytes: &[u8], mode: u32) -> Result<()> {
    let (mut entry, config) = zip
        .new_file(name)
        .compression_method(CompressionMethod::DEFLATE)
        .unix_permissions(mode)
        .start()?;
    let mut writer = config.wrap(DeflateEncoder::new(&mut entry, Compression::default()));
    writer.write_all(bytes)?;
    let (encoder, descriptor) = writer.finish()?;
    encoder.finish()?;
    entry.finish(descriptor)?;
    Ok(())
}

fn manifest(package: &Package<'_>, platforms: &[&str], args: &[String]) -> Value {
    let command = |platform: &str| format!("${{__dirname}}/{}", path_in_bundle(package, platform));
    let overrides: Map<_, _> = (platforms[1..].iter())
        .map(|&platform| (platform.to_owned(), json!({ "command": command(platform) })))
        .collect();
    let mut env = Map::new();
    let mut form = Map::new();
    for setting in &package.settings {
        let key = setting.name.to_lowercase();
        let reference = format!("${{user_config.{key}}}");
        env.insert(setting.name.clone(), reference.into());
        form.insert(key, field(setting));
    }
    let tools: Vec<_> = (package.manifest.tools())
        .filter(|it| !it.is_unlisted())
        .map(|it| json!({ "name": it.name(), "description": first_sentence(it.description()) }))
        .collect();
    let authors = package.cargo.map_or("", |cargo| cargo.authors);
    let author = authors.split([':', '<']).next().unwrap_or_default().trim();

    let mut manifest = json!({
        "manifest_version": "0.3",
        "name": package.name,
        "version": package.manifest.identity.version,
        "description": package.description,
        "author": { "name": if author.is_empty() { &package.name } else { author } },
        "server": {
            "type": "binary",
            "entry_point": path_in_bundle(package, platforms[0]),
            "mcp_config": {
                "command": command(platforms[0]),
                "args": args,
                "env": env,
                "platform_overrides": overrides,
            },
        },
        "compatibility": { "platforms": platforms },
        "tools": tools,
        "user_config": form,
    });
    if let Some(url) = package.repository() {
        manifest["repository"] = json!({ "type": "git", "url": url });
    }
    if let Some(cargo) = package.cargo.filter(|cargo| !cargo.license.is_empty()) {
        manifest["license"] = cargo.license.into();
    }
    manifest
}

fn field(setting: &Variable) -> Value {
    let mut description = setting.description.clone();
    if let choices @ [_, ..] = &choices(setting)[..] {
        description += &format!(" One of: {}.", choices.join(", "));
    }
    let mut field = json!({
        "type": kind(setting),
        // The server's messages call it by this name.
        "title": setting.name,
        "description": description.trim(),
        "required": setting.required,
        "sensitive": setting.secret,
    });
    match &setting.default {
        Some(default) if kind(setting) == "string" => field["default"] = as_text(default).into(),
        Some(default) => field["default"] = default.clone(),
        None => {}
    }
    for (bound, keyword) in [("min", "minimum"), ("max", "maximum")] {
        if let Some(limit) = setting.schema.get(keyword) {
            field[bound] = limit.clone();
        }
    }
    field
}
