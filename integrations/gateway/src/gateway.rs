//! The provider: starts each entry of the file, lists what they offer, and follows changes to the
//! file.
//!
//! The file is read in `list`, since that needs the server's settings. A task only polls the files,
//! and asks for a refresh when one has changed.

use std::{
    collections::HashMap,
    mem::take,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use futures_util::future::join_all;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use tokio::{
    sync::{Mutex, watch},
    task::{JoinSet, spawn_blocking},
    time::{sleep, timeout},
};
use toolrack::{Listing, Notifier, Provider, ToolError};

use crate::{
    config::FileError,
    load::{self, is_skipped},
    metrics,
    running::RunningEntry,
    watched::WatchedFiles,
};

/// How long startup and a reload wait for upstreams. A slower one joins the lists when it is ready.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(5);
/// The same for `list`, `lint`, `docs` and `contract`, which fail without one. A listing may take 30
/// seconds.
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(20);
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// A [`Provider`] that serves each entry of a gateway file as a domain.
pub struct Gateway {
    file: Option<PathBuf>,
    state: Arc<Mutex<State>>,
    /// Dropping them ends their children too.
    tasks: Mutex<JoinSet<()>>,
    /// In the order of the file.
    entries: watch::Sender<Vec<Arc<RunningEntry>>>,
    is_file_loaded: AtomicBool,
    is_stopping: watch::Sender<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// A file that names other MCP servers and OpenAPI documents, each to be served as a domain.
    mcp_gateway_file: Option<PathBuf>,
}

#[derive(Default)]
struct State {
    is_started: bool,
    files: WatchedFiles,
    /// Whether the files have changed, and then stayed the same from one poll to the next.
    is_reload_due: bool,
    /// The domains that `--domains` leaves out.
    unserved: Vec<String>,
    /// By domain. One outlives its entry, which a later reload may bring back.
    process_locks: HashMap<String, Arc<Mutex<()>>>,
}

impl Gateway {
    /// Reads the file that `MCP_GATEWAY_FILE` names. Without that setting, it does nothing.
    pub fn from_settings() -> Self {
        Self {
            file: None,
            state: Arc::default(),
            tasks: Mutex::default(),
            entries: watch::Sender::default(),
            is_file_loaded: AtomicBool::new(false),
            is_stopping: watch::Sender::new(false),
        }
    }

    /// Reads this file when the server starts, and again whenever it changes.
    pub fn from_file(file: impl Into<PathBuf>) -> Self {
        Self {
            file: Some(file.into()),
            ..Self::from_settings()
        }
    }

    fn path(&self, listing: &Listing) -> Result<Option<PathBuf>, ToolError> {
        Ok(match &self.file {
            Some(file) => Some(file.clone()),
            None => (listing.settings::<Settings>()?.mcp_gateway_file)
                .and(listing.setting_path("MCP_GATEWAY_FILE")),
        })
    }

    /// Reads the file for the first time, or again if it has changed.
    async fn update(
        &self,
        path: &Path,
        listing: &Listing,
        state: &mut State,
    ) -> Result<(), FileError> {
        if state.is_started && !take(&mut state.is_reload_due) {
            return Ok(());
        }
        let loaded = self.load(path, listing, state).await;
        self.is_file_loaded.store(loaded.is_ok(), SeqCst);
        match loaded {
            Err(FileError { reason, .. }) if state.is_started => {
                tracing::error!(
                    reason,
                    "the gateway file is not reloaded, and its entries stay as they were"
                );
            }
            Err(error) => return Err(error),
            Ok(()) if state.is_started => {}
            Ok(()) => {
                state.is_started = true;
                let is_stopping = self.is_stopping.subscribe();
                let polling = poll(self.state.clone(), listing.notifier(), is_stopping);
                self.tasks.lock().await.spawn(polling);
            }
        }
        Ok(())
    }

    async fn load(
        &self,
        path: &Path,
        listing: &Listing,
        state: &mut State,
    ) -> Result<(), FileError> {
        state.files = WatchedFiles::default();
        let mut file = load::read(path, listing, &state.files)?;
        let before = self.entries.borrow().clone();
        let mut before: HashMap<_, _> = (before.into_iter())
            .map(|running| (running.entry.domain.clone(), running))
            .collect();
        let mut unchanged = Vec::new();
        for loaded in &mut file.entries {
            let running = before.get(&loaded.entry.domain);
            if running.is_some_and(|it| it.entry.fingerprint == loaded.entry.fingerprint) {
                unchanged.push(before.remove(&loaded.entry.domain));
            } else {
                loaded.read_document().await?;
                unchanged.push(None);
            }
        }

        // The file has no mistake, so it now replaces what is running.
        let mut tasks = self.tasks.lock().await;
        // Nothing would stop an entry that started after `stop`.
        if *self.is_stopping.borrow() {
            return Ok(());
        }
        while tasks.try_join_next().is_some() {}
        let mut stopped = Vec::new();
        for (domain, running) in before {
            running.retire(self.is_stopping.subscribe(), &mut tasks);
            stopped.push(domain);
        }
        let mut entries = Vec::new();
        let mut started = Vec::new();
        for (loaded, unchanged) in file.entries.into_iter().zip(unchanged) {
            if let Some(running) = unchanged {
                running.contract.send_replace(loaded.contract);
                entries.push(running);
                continue;
            }
            let lock = state
                .process_locks
                .entry(loaded.entry.domain.clone())
                .or_default();
            let running = Arc::new(RunningEntry::start(
                loaded,
                lock.clone(),
                listing,
                &mut tasks,
            ));
            started.push(running.clone());
            entries.push(running);
        }
        self.entries.send_replace(entries);
        state.unserved = file.unserved;
        drop(tasks);
        if state.is_started {
            stopped.sort();
            let started: Vec<_> = started.iter().map(|it| &*it.entry.domain).collect();
            tracing::info!(
                started = started.join(", "),
                stopped = stopped.join(", "),
                "the gateway file is reloaded"
            );
        }
        let limit = if listing.is_describing() {
            DESCRIBE_TIMEOUT
        } else {
            STARTUP_TIMEOUT
        };
        let _ = timeout(limit, join_all(started.iter().map(|it| it.tried()))).await;
        Ok(())
    }
}

async fn poll(
    state: Arc<Mutex<State>>,
    notifier: Notifier,
    mut is_stopping: watch::Receiver<bool>,
) {
    let forever = async {
        let mut previous = None;
        loop {
            sleep(POLL_INTERVAL).await;
            let files = state.lock().await.files.clone();
            let changed = spawn_blocking(move || files.changed()).await;
            let changed = changed.unwrap_or_default();
            // Half of an `envFile` or of a YAML document would be read without an error.
            let has_settled = changed.is_some() && changed == previous;
            previous = changed;
            if has_settled {
                state.lock().await.is_reload_due = true;
                // The server logs a refresh that fails.
                let _ = notifier.refresh().await;
            }
        }
    };
    tokio::select! {
        () = forever => {}
        _ = is_stopping.wait_for(|is_stopping| *is_stopping) => {}
    }
}

impl Provider for Gateway {
    async fn list(&self, listing: &mut Listing) -> Result<(), ToolError> {
        let Some(path) = self.path(listing)? else {
            return Ok(());
        };
        let mut state = self.state.lock().await;
        if let Err(error) = self.update(&path, listing, &mut state).await {
            // Under `list` and the like, an error would only leave the gateway out.
            if listing.is_describing() && !error.lacks_settings {
                listing.report_incomplete(error.reason);
                return Ok(());
            }
            return Err(ToolError::bad_input(error.reason));
        }
        let mut items = Vec::new();
        let entries = self.entries.borrow().clone();
        for running in &entries {
            let domain = &running.entry.domain;
            if is_skipped(domain, listing) {
                continue;
            }
            if let Some(why) = running.why_unlisted() {
                listing.report_incomplete(format!(
                    "`{domain}` is unavailable: {why}. To go on without it, name the others in --domains"
                ));
            }
            let served = running.approved();
            listing.domain(domain, served.instructions);
            items.extend(served.items.into_iter().map(|item| (domain, item)));
        }
        for domain in &state.unserved {
            listing.domain(domain, "");
        }
        items.sort_by_key(|(_, item)| item.is_fallback);
        for (domain, item) in items {
            let place = format!("the gateway's entry `{domain}`");
            if let Err(reason) = listing.try_add(item.definition.defined_in(place)) {
                tracing::warn!(domain, reason, "skipped");
            }
        }
        Ok(())
    }

    fn is_listed_last(&self) -> bool {
        true
    }

    fn settings(&self) -> Option<fn(&mut SchemaGenerator) -> Schema> {
        match self.file {
            Some(_) => None,
            None => Some(SchemaGenerator::subschema_for::<Settings>),
        }
    }

    async fn check(&self, domain: &str) -> Result<(), ToolError> {
        let entries = self.entries.borrow().clone();
        match entries.iter().find(|it| it.entry.domain == domain) {
            Some(running) => running.check().await.map_err(ToolError::unavailable),
            None => Ok(()),
        }
    }

    fn metrics(&self) -> String {
        metrics::render(&self.entries.borrow(), self.is_file_loaded.load(SeqCst))
    }

    async fn stop(&self) {
        self.is_stopping.send_replace(true);
        let mut tasks = self.tasks.lock().await;
        self.entries
            .borrow()
            .iter()
            .for_each(|running| running.stop());
        while tasks.join_next().await.is_some() {}
    }
}
