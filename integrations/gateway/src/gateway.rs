//! The provider: starts each entry of the file, and lists what they offer.

use std::{path::PathBuf, sync::Arc, time::Duration};

use futures_util::future::join_all;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use tokio::{
    sync::{Mutex, OnceCell, watch},
    task::{JoinSet, spawn_blocking},
    time::timeout,
};
use toolrack::{Listing, Provider, ToolError};

use crate::{
    config::{self, Document, Entry, Source},
    mcp, openapi,
    served::{Publisher, Served},
};

/// How long startup waits for upstreams. A slower one joins the lists when it is ready.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(5);

/// A [`Provider`] that serves each entry of a gateway file as a domain.
pub struct Gateway {
    file: Option<PathBuf>,
    running: OnceCell<Running>,
}

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// A file that names other MCP servers and OpenAPI documents, each to be served as a domain.
    mcp_gateway_file: Option<PathBuf>,
}

#[derive(Default)]
struct Running {
    /// What each domain serves. It is `None` until the upstream has been tried once.
    served_by_domain: Vec<(String, watch::Receiver<Option<Served>>)>,
    changes: bool,
    stop: watch::Sender<()>,
    /// Dropping them ends their children too.
    tasks: Mutex<JoinSet<()>>,
}

impl Gateway {
    /// Reads the file that `MCP_GATEWAY_FILE` names. Without that setting, it does nothing.
    pub fn from_settings() -> Self {
        Self {
            file: None,
            running: OnceCell::new(),
        }
    }

    /// Reads this file when the server starts.
    pub fn from_file(file: impl Into<PathBuf>) -> Self {
        Self {
            file: Some(file.into()),
            running: OnceCell::new(),
        }
    }

    async fn start(&self, listing: &Listing) -> Result<Running, ToolError> {
        let file = match &self.file {
            Some(file) => Some(file.clone()),
            None => (listing.settings::<Settings>()?.mcp_gateway_file)
                .and(listing.setting_path("MCP_GATEWAY_FILE")),
        };
        let mut running = Running::default();
        let Some(file) = file else {
            return Ok(running);
        };
        let mut entries = config::read(&file, listing).map_err(ToolError::bad_input)?;
        entries.retain(|(domain, _)| !is_skipped(domain, listing));
        for entry in entries.iter().filter_map(|(_, entry)| entry.as_ref()) {
            check_anonymous_access(entry, listing)?;
        }
        for (domain, entry) in entries {
            let (sender, receiver) = watch::channel(None);
            running.served_by_domain.push((domain.clone(), receiver));
            let Some(entry) = entry.map(Arc::new) else {
                sender.send_replace(Some(Served::default()));
                continue;
            };
            let publisher = Publisher::new(sender.clone(), listing.notifier());
            let tasks = running.tasks.get_mut();
            let stop = running.stop.subscribe();
            match entry.source.clone() {
                Source::Mcp(server) => {
                    let has_authentication = listing.has_authentication();
                    tasks.spawn(mcp::keep_connected(
                        entry,
                        server,
                        has_authentication,
                        publisher,
                        stop,
                    ));
                }
                Source::OpenApi(Document::Url(url), api) => {
                    tasks.spawn(openapi::fetch(entry, url, api, publisher, stop));
                }
                Source::OpenApi(Document::File(path), api) => {
                    let served = spawn_blocking(move || openapi::read(&entry, &path, &api)).await?;
                    let served = served.map_err(|why| format!("`{domain}`: {why}"));
                    sender.send_replace(Some(served.map_err(ToolError::bad_input)?));
                }
            }
        }
        running.changes = !running.tasks.get_mut().is_empty();
        let tried = (running.served_by_domain.iter_mut())
            .map(|(_, served)| async { served.wait_for(Option::is_some).await.is_ok() });
        let _ = timeout(STARTUP_TIMEOUT, join_all(tried)).await;
        Ok(running)
    }
}

/// Whether the server already has a domain of this name. The entry would share that domain's route,
/// scopes and public access, so it is skipped.
fn is_skipped(domain: &str, listing: &Listing) -> bool {
    let is_taken = listing.is_domain_taken(domain);
    if is_taken && listing.serves(domain) {
        let reason = "the server has a domain of this name; rename the gateway's entry";
        tracing::error!(domain, reason, "skipped");
    }
    is_taken
}

fn check_anonymous_access(entry: &Entry, listing: &Listing) -> Result<(), ToolError> {
    let domain = &entry.domain;
    if entry.sessions.is_some() && entry.scopes.is_none() && listing.is_public(domain) {
        return Err(ToolError::bad_input(format!(
            "`{domain}` is open to anonymous callers, who cannot each have a session. If its server keeps nothing between calls, give its entry `\"shared\": true`. Otherwise take it out of MCP_PUBLIC_DOMAINS."
        )));
    }
    Ok(())
}

impl Provider for Gateway {
    async fn list(&self, listing: &mut Listing) -> Result<(), ToolError> {
        let running = self.running.get_or_try_init(|| self.start(listing)).await?;
        let mut items = Vec::new();
        for (domain, served) in &running.served_by_domain {
            if is_skipped(domain, listing) {
                continue;
            }
            let served = served.borrow().clone().unwrap_or_default();
            listing.domain(domain, served.instructions);
            items.extend(served.items.into_iter().map(|item| (domain, item)));
        }
        items.sort_by_key(|(_, item)| item.is_fallback);
        for (domain, item) in items {
            if let Err(reason) = listing.try_add(item.definition) {
                tracing::warn!(domain, reason, "skipped");
            }
        }
        Ok(())
    }

    fn is_listed_last(&self) -> bool {
        true
    }

    fn changes(&self) -> bool {
        self.running.get().is_none_or(|running| running.changes)
    }

    fn settings(&self) -> Option<fn(&mut SchemaGenerator) -> Schema> {
        match self.file {
            Some(_) => None,
            None => Some(SchemaGenerator::subschema_for::<Settings>),
        }
    }

    async fn stop(&self) {
        if let Some(running) = self.running.get() {
            running.stop.send_replace(());
            let mut tasks = running.tasks.lock().await;
            while tasks.join_next().await.is_some() {}
        }
    }
}
