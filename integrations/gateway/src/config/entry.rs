//! One entry of the file, once it has been read.

use std::{path::PathBuf, time::Duration};

use reqwest::{Url, header::HeaderMap};
use serde_json::Value;
use toolrack::Redactor;

use crate::{curation::ToolOverride, names, status::Status};

/// Stands for `${caller.key}` until the caller is known. It has only letters, so neither a URL nor a
/// header escapes it.
pub(crate) const CALLER_KEY_PLACEHOLDER: &str = "toolrackcallerkeyplaceholder";

/// Stands for `${caller.token:NAME}`, with the name after it in parentheses.
pub(crate) const CALLER_TOKEN_PLACEHOLDER: &str = "toolrackcallertokenplaceholder";

pub(crate) fn token_placeholder(service: &str) -> String {
    format!("{CALLER_TOKEN_PLACEHOLDER}({service})")
}

/// The limits of an MCP server whose callers each get a session.
#[derive(Clone, Copy)]
pub(crate) struct SessionLimits {
    pub max: u32,
    pub idle_timeout: Duration,
}

pub(crate) struct Entry {
    pub domain: String,
    pub source: Source,
    pub has_prefix: bool,
    /// `None` is everything.
    pub include: Option<Vec<String>>,
    pub exclude: Vec<String>,
    /// The scopes that are required to read and to write.
    pub scopes: Option<(String, String)>,
    pub tools: Vec<ToolOverride>,
    pub contract: Option<PathBuf>,
    /// Whether the lists come from the contract, so that only callers connect to the upstream.
    pub lists_from_contract: bool,
    pub trusts_annotations: bool,
    pub timeout: Duration,
    /// `None` for an API, and for a server whose callers share one connection.
    pub sessions: Option<SessionLimits>,
    pub uses_caller_key: bool,
    /// The services that `${caller.token:NAME}` names.
    pub token_services: Vec<String>,
    /// Redacts the entry's credentials from everything that the upstream sends.
    pub secrets: Redactor,
    /// Redacts text for the log. It also hides every other value that `${NAME}` has filled in.
    pub log_redactor: Redactor,
    /// All that the entry was read from. A reload keeps an entry for which this is the same.
    pub fingerprint: Value,
    pub status: Status,
}

#[derive(Clone)]
pub(crate) enum Source {
    Mcp(McpServer),
    OpenApi(Document, Api),
}

#[derive(Clone)]
pub(crate) enum McpServer {
    Stdio(Program),
    Http(Url, HeaderMap),
}

#[derive(Clone)]
pub(crate) struct Program {
    pub command: PathBuf,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub folder: PathBuf,
}

#[derive(Clone)]
pub(crate) enum Document {
    File(PathBuf),
    Url(Url),
}

#[derive(Clone)]
pub(crate) struct Api {
    /// It replaces every `servers` of the document.
    pub url: Option<Url>,
    pub headers: HeaderMap,
    pub allows_slashes: bool,
    /// Whether files go in as uploads and come out as downloads.
    pub uses_files: bool,
}

impl Entry {
    /// The names under which to serve the upstream's items. Each item is given as its own name and
    /// a stable identity, such as its URI or its route.
    pub fn served_names(&self, items: impl Iterator<Item = (String, String)>) -> Vec<String> {
        let wanted = items.map(|(name, identity)| {
            if self.has_prefix {
                (format!("{}_{}", self.domain, names::words(&name)), identity)
            } else {
                (name, identity)
            }
        });
        names::distinct(&wanted.collect::<Vec<_>>())
    }

    /// As [`served_names`](Self::served_names), with the names that `tools` gives. No tool that the
    /// upstream adds can take one of those.
    pub fn served_tool_names(&self, tools: impl Iterator<Item = (String, String)>) -> Vec<String> {
        let tools: Vec<_> = tools.collect();
        let defaults = self.served_names(tools.iter().cloned());
        let is_given = |name: &String| self.tools.iter().any(|it| it.name.as_ref() == Some(name));
        let names = tools
            .iter()
            .zip(defaults)
            .map(|((own, identity), default)| {
                match self
                    .tool_override(own, identity)
                    .and_then(|it| it.name.clone())
                {
                    Some(given) => given,
                    None if is_given(&default) => names::with_digest(&default, identity),
                    None => default,
                }
            });
        names.collect()
    }

    /// What `tools` says of the tool with this name and identity.
    pub fn tool_override(&self, name: &str, identity: &str) -> Option<&ToolOverride> {
        self.tools
            .iter()
            .find(|it| it.key == name || it.key == identity)
    }

    /// Whether `include` and `exclude` select an item that has these names.
    pub fn selects(&self, labels: &[String]) -> bool {
        let fits = |patterns: &[String]| patterns.iter().any(|it| fits_any(it, labels));
        self.include.as_deref().is_none_or(fits) && !fits(&self.exclude)
    }

    /// Warns of patterns that match nothing, since a typo in `exclude` serves what was meant to be
    /// hidden.
    pub fn warn_of_unmatched_patterns(&self, all_labels: &[String]) {
        for pattern in self.include.iter().flatten().chain(&self.exclude) {
            if !fits_any(pattern, all_labels) {
                let message = "a pattern of `include` or `exclude` matches nothing";
                tracing::warn!(domain = self.domain, pattern, "{message}");
            }
        }
    }

    /// A contract does not record titles, so it could not hold back a changed one.
    pub fn serves_titles(&self) -> bool {
        self.contract.is_none()
    }

    pub fn scope(&self, is_read_only: bool) -> Option<&str> {
        let (read, write) = self.scopes.as_ref()?;
        Some(if is_read_only { read } else { write })
    }
}

fn fits_any(pattern: &str, labels: &[String]) -> bool {
    labels.iter().any(|label| names::matches(pattern, label))
}
