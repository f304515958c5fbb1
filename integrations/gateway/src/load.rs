//! Reads the gateway file and all that it names, and starts nothing. So a mistake in it leaves what
//! is running as it is.

use std::{path::Path, sync::Arc};

use tokio::task::spawn_blocking;
use toolrack::{Listing, extension::check_domain};

use crate::{
    config::{self, Document, Entry, FileError, Source},
    contract::Contract,
    openapi,
    served::Served,
    watched::WatchedFiles,
};

#[derive(Default)]
pub(crate) struct LoadedFile {
    pub entries: Vec<LoadedEntry>,
    /// The domains that `--domains` leaves out.
    pub unserved: Vec<String>,
}

pub(crate) struct LoadedEntry {
    pub entry: Arc<Entry>,
    pub contract: Option<Arc<Contract>>,
    /// The tools of an OpenAPI document in a file, unless the entry is running already.
    pub served: Option<Served>,
}

/// Adds each file that it uses to `files`, also if it fails.
pub(crate) fn read(
    path: &Path,
    listing: &Listing,
    files: &WatchedFiles,
) -> Result<LoadedFile, FileError> {
    let mut file = LoadedFile::default();
    for (domain, entry) in config::read(path, listing, files)? {
        if is_skipped(&domain, listing) {
            continue;
        }
        check_domain(&domain)?;
        let Some(entry) = entry else {
            file.unserved.push(domain);
            continue;
        };
        check_anonymous_access(&entry, listing)?;
        file.entries.push(LoadedEntry {
            contract: contract_of(&entry, listing)?.map(Arc::new),
            entry: Arc::new(entry),
            served: None,
        });
    }
    Ok(file)
}

impl LoadedEntry {
    pub async fn read_document(&mut self) -> Result<(), String> {
        let Source::OpenApi(Document::File(path), api) = self.entry.source.clone() else {
            return Ok(());
        };
        let entry = self.entry.clone();
        let read = spawn_blocking(move || openapi::read(&entry, &path, &api)).await;
        let domain = &self.entry.domain;
        let served = read.map_err(|error| error.to_string())?;
        let served = served.map_err(|why| format!("`{domain}`: {why}"))?;
        if !served.mistakes.is_empty() {
            return Err(format!("`{domain}`: {}", served.mistakes.join("; ")));
        }
        self.served = Some(served);
        Ok(())
    }
}

/// Whether the server already has a domain of this name. The entry would share that domain's route,
/// scopes and public access, so it is skipped.
pub(crate) fn is_skipped(domain: &str, listing: &Listing) -> bool {
    let is_taken = listing.is_domain_taken(domain);
    if is_taken && listing.serves(domain) {
        let reason = "the server has a domain of this name; rename the gateway's entry";
        tracing::error!(domain, reason, "skipped");
    }
    is_taken
}

fn check_anonymous_access(entry: &Entry, listing: &Listing) -> Result<(), String> {
    let domain = &entry.domain;
    if entry.sessions.is_some() && entry.scopes.is_none() && listing.is_public(domain) {
        return Err(format!(
            "`{domain}` is open to anonymous callers, who cannot each have a session. If its server keeps nothing between calls, give its entry `\"shared\": true`. Otherwise take it out of MCP_PUBLIC_DOMAINS."
        ));
    }
    Ok(())
}

fn contract_of(entry: &Entry, listing: &Listing) -> Result<Option<Contract>, String> {
    // `contract write` and `contract check` must see what the upstream has now.
    let is_needed = !listing.is_describing() || entry.lists_from_contract;
    let Some(path) = entry.contract.as_ref().filter(|_| is_needed) else {
        return Ok(None);
    };
    let domain = &entry.domain;
    Contract::read(path, domain).map(Some).map_err(|why| {
        let path = path.display();
        format!("`{domain}`: the contract {path}: {why}. The command `contract write` makes one")
    })
}
