//! Reads the file, and reports all of its problems at once.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use jsonc_parser::{ParseOptions, ast, parse_to_ast};
use serde_json::Value;
use toolrack::Listing;

use super::{
    entry::{Entry, McpServer, Source},
    fields::EntryReader,
    keys,
    variables::{NEEDS_SETTING, Variables},
};
use crate::{names, text, watched::WatchedFiles};

/// Tells a child which gateway files are being served above it. A client's configuration often
/// names this very server, which would otherwise start itself without end.
const ANCESTORS: &str = "TOOLRACK_GATEWAY_ANCESTORS";

const TABLES: [&str; 2] = ["mcpServers", "servers"];

/// Why the file, or something that it names, cannot be used.
pub(crate) struct FileError {
    pub reason: String,
    /// Whether each entry that has a problem lacks a setting, so that the file itself may be right.
    pub lacks_settings: bool,
}

impl From<String> for FileError {
    fn from(reason: String) -> Self {
        Self {
            reason,
            lacks_settings: false,
        }
    }
}

/// Each domain, with its entry if it is to be served.
pub(crate) fn read(
    path: &Path,
    listing: &Listing,
    files: &WatchedFiles,
) -> Result<Vec<(String, Option<Entry>)>, FileError> {
    entries(path, listing, files).map_err(|error| FileError {
        reason: format!("the gateway file {}: {}", path.display(), error.reason),
        ..error
    })
}

fn entries(
    path: &Path,
    listing: &Listing,
    files: &WatchedFiles,
) -> Result<Vec<(String, Option<Entry>)>, FileError> {
    files.add(path);
    let root = parse(&text::read(path)?)?;
    let path = std::path::absolute(path).map_err(|error| error.to_string())?;
    let mark = names::with_digest("file", &path.to_string_lossy());
    let ancestors = listing.setting(ANCESTORS).unwrap_or_default();
    if ancestors.contains(&mark) {
        tracing::warn!("the gateway file names the server that serves it; this copy ignores it");
        return Ok(Vec::new());
    }
    let tables: Vec<_> = TABLES
        .into_iter()
        .filter_map(|key| keys::get(root.as_object()?, key)?.as_object())
        .collect();
    if tables.is_empty() {
        return Err("it needs an object under the key `mcpServers` or `servers`"
            .to_owned()
            .into());
    }
    warn_of_unknown_keys(&root);
    let mut entries = Vec::new();
    let mut problems = Vec::new();
    let mut lacks_settings = true;
    let mut taken = HashSet::new();
    let mut given_names = HashMap::new();
    for (name, keys) in tables.into_iter().flatten() {
        let domain = names::legal(name);
        let variables = Variables::new(
            listing,
            files,
            path.parent().unwrap_or(&path),
            &root["inputs"],
        );
        let entry = match keys.as_object() {
            _ if !taken.insert(domain.to_lowercase()) => {
                Err(vec![format!("another entry is the domain `{domain}` too")])
            }
            _ if !listing.serves(&domain) => Ok(None),
            Some(keys) => EntryReader::new(keys, variables).entry(&domain),
            None => Err(vec!["it must be an object".to_owned()]),
        };
        let entry = entry.and_then(|entry| {
            let tools = entry.iter().flat_map(|entry| &entry.tools);
            for given in tools.filter_map(|tool| tool.name.as_ref()) {
                if let Some(other) = given_names.insert(given.clone(), name) {
                    return Err(vec![format!(
                        "`tools` gives the name `{given}`, as {other:?} does"
                    )]);
                }
            }
            Ok(entry)
        });
        match entry {
            Ok(mut entry) => {
                let source = entry.as_mut().map(|entry| &mut entry.source);
                if let Some(Source::Mcp(McpServer::Stdio(program))) = source {
                    let marks = format!("{ancestors} {mark}");
                    program.env.push((ANCESTORS.to_owned(), marks));
                }
                // An entry that `--domains` leaves out is still listed, so that its name is known.
                // A disabled one is not.
                if entry.is_some() || !listing.serves(&domain) {
                    entries.push((domain, entry));
                }
            }
            Err(found) => {
                lacks_settings &= found.iter().any(|why| why.contains(NEEDS_SETTING));
                problems.extend(found.iter().map(|why| format!("in {name:?}, {why}")));
            }
        }
    }
    if problems.is_empty() {
        Ok(entries)
    } else {
        Err(FileError {
            reason: problems.join("; "),
            lacks_settings,
        })
    }
}

fn warn_of_unknown_keys(root: &Value) {
    let known = || TABLES.into_iter().chain(["inputs", "$schema"]);
    let all = root
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, _)| key.as_str());
    let unknown: Vec<_> = all
        .filter(|key| !known().any(|known| keys::is_same(key, known)))
        .collect();
    if !unknown.is_empty() {
        tracing::warn!(
            keys = unknown.join(", "),
            "unknown keys at the top of the gateway file are ignored"
        );
    }
}

fn parse(text: &str) -> Result<Value, String> {
    let options = ParseOptions {
        allow_missing_commas: false,
        // A Windows path with single backslashes is then an error, instead of losing them.
        allow_extended_string_escapes: false,
        ..ParseOptions::default()
    };
    let parsed = parse_to_ast(text, &Default::default(), &options);
    let root = parsed.map_err(|error| error.to_string())?.value;
    let root = root.ok_or("it is empty")?;
    refuse_repeated_keys(&root)?;
    Ok(root.into())
}

fn refuse_repeated_keys(value: &ast::Value<'_>) -> Result<(), String> {
    let mut seen = HashSet::new();
    for property in value.as_object().iter().flat_map(|it| &it.properties) {
        let key = property.name.as_str();
        if !seen.insert(key) {
            return Err(format!("an object has the key {key:?} twice"));
        }
        refuse_repeated_keys(&property.value)?;
    }
    Ok(())
}
