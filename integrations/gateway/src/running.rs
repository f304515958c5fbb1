//! One entry, from its start until a reload or the shutdown stops it.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{Mutex, watch},
    task::JoinSet,
    time::timeout,
};
use toolrack::Listing;

use crate::{
    config::{Document, Entry, McpServer, Source},
    contract::Contract,
    load::LoadedEntry,
    mcp, openapi,
    served::{Publisher, Served},
    text::shortened,
};

/// How long the calls of a `command` may go on after a reload, since its new process waits for them.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct RunningEntry {
    pub entry: Arc<Entry>,
    /// It may change without a restart.
    pub contract: watch::Sender<Option<Arc<Contract>>>,
    /// What the last listing has held back, each with the reason.
    pub held_back: watch::Sender<Vec<String>>,
    /// It is `None` until the upstream has been tried once.
    served: watch::Receiver<Option<Served>>,
    stop: watch::Sender<()>,
}

impl RunningEntry {
    /// A `command` holds `process_lock` until its processes are gone. Those of the entry that
    /// replaces it may use the same files, and so wait for that.
    pub fn start(
        loaded: LoadedEntry,
        process_lock: Arc<Mutex<()>>,
        listing: &Listing,
        tasks: &mut JoinSet<()>,
    ) -> Self {
        let LoadedEntry {
            entry,
            contract,
            served,
        } = loaded;
        let (sender, served) = watch::channel(served);
        let publisher = Publisher::new(sender, listing.notifier());
        let (stop, mut stopped) = watch::channel(());
        match entry.source.clone() {
            Source::Mcp(server) => {
                let is_command = matches!(server, McpServer::Stdio(_));
                let connected = mcp::keep_connected(
                    entry.clone(),
                    server,
                    listing.has_authentication(),
                    contract.clone().filter(|_| entry.lists_from_contract),
                    publisher,
                    stopped.clone(),
                );
                tasks.spawn(async move {
                    let _guard = tokio::select! {
                        biased;
                        _ = stopped.changed() => return,
                        guard = process_lock.lock(), if is_command => Some(guard),
                        () = async {}, if !is_command => None,
                    };
                    connected.await;
                });
            }
            Source::OpenApi(Document::Url(url), api) => {
                tasks.spawn(openapi::fetch(entry.clone(), url, api, publisher, stopped));
            }
            Source::OpenApi(Document::File(_), _) => {}
        }
        Self {
            entry,
            contract: watch::Sender::new(contract),
            held_back: watch::Sender::default(),
            served,
            stop,
        }
    }

    /// Refuses new calls at once, and stops when those in flight have ended or the server stops.
    pub fn retire(
        self: Arc<Self>,
        mut server_stop: watch::Receiver<bool>,
        tasks: &mut JoinSet<()>,
    ) {
        self.entry.status.retire();
        let limit = match self.entry.source {
            Source::Mcp(McpServer::Stdio(_)) => DRAIN_TIMEOUT,
            _ => self.entry.timeout,
        };
        tasks.spawn(async move {
            tokio::select! {
                _ = timeout(limit, self.entry.status.calls_ended()) => {}
                _ = server_stop.wait_for(|is_stopping| *is_stopping) => {}
            }
            self.stop();
        });
    }

    pub fn stop(&self) {
        self.stop.send_replace(());
    }

    /// Waits until the upstream has answered or failed for the first time.
    pub async fn tried(&self) {
        let _ = self.served.clone().wait_for(Option::is_some).await;
    }

    /// What the upstream offers, less what differs from the contract. It logs each change in what is
    /// held back.
    pub fn approved(&self) -> Served {
        let mut served = self.served.borrow().clone().unwrap_or_default();
        let mut held_back: Vec<_> = (served.held_back.iter())
            .map(|name| format!("{name} (not in `tools`)"))
            .collect();
        if let Some(contract) = &*self.contract.borrow() {
            // A model reads them, and a contract does not record them.
            served.instructions.clear();
            served.items.retain(|item| {
                let spec = item.definition.spec();
                let difference = contract.difference(spec);
                held_back.extend(difference.map(|what| format!("{} ({what})", spec.name())));
                difference.is_none()
            });
        }
        if self.held_back.send_replace(held_back.clone()) != held_back && !held_back.is_empty() {
            let names = self.for_log(&held_back);
            tracing::warn!(domain = self.entry.domain, names, "held back");
        }
        served
    }

    pub async fn check(&self) -> Result<(), String> {
        self.tried().await;
        if let Some(why) = self.why_down() {
            return Err(format!("Its upstream is unavailable: {why}"));
        }
        let served = self.approved();
        for url in &served.api_urls {
            let probed = openapi::probe(url).await;
            probed.map_err(|why| format!("Its API is unavailable: {}", self.for_log(&[why])))?;
        }
        let mistakes = [&*served.mistakes, &*served.example_failures].concat();
        if !mistakes.is_empty() {
            return Err(format!("Its entry has a mistake: {}", mistakes.join("; ")));
        }
        match self.held_back.borrow().as_slice() {
            [] => Ok(()),
            names => Err(format!(
                "These differ from its contract: {}",
                self.for_log(names)
            )),
        }
    }

    /// Why the upstream's tools are not known, if they are not.
    pub fn why_unlisted(&self) -> Option<String> {
        match &*self.served.borrow() {
            Some(served) => self.why_down().or_else(|| served.tools_failure.clone()),
            None => Some("it has not answered in time".to_owned()),
        }
    }

    fn why_down(&self) -> Option<String> {
        let why = self.entry.status.why_down();
        why.filter(|_| !self.entry.lists_from_contract)
    }

    fn for_log(&self, texts: &[String]) -> String {
        shortened(&self.entry.log_redactor.redact(texts.join(", ")), 4000)
    }
}
