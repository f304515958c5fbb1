//! Keeps an upstream's common connection open and its lists current, for as long as the server runs.

use std::{
    convert::Infallible,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use super::{
    changes,
    client::UpstreamClient,
    connection::{Connection, Connector, listen},
    definitions,
    lists::{Lists, MIN_LIST_INTERVAL, POLL_INTERVAL},
    recorded,
    upstream::Upstream,
};
use crate::{
    caller_tokens::CallerTokens,
    config::{Entry, McpServer},
    contract::Contract,
    served::Publisher,
};

struct Supervisor {
    upstream: Arc<Upstream>,
    connection: Connection,
    publisher: Publisher,
    /// They stay served while the upstream is down.
    lists: Option<Lists>,
}

pub(crate) async fn keep_connected(
    entry: Arc<Entry>,
    server: McpServer,
    has_authentication: bool,
    recorded_lists: Option<Arc<Contract>>,
    publisher: Publisher,
    mut stop: watch::Receiver<()>,
) {
    let connector = Arc::new(Connector::new(entry.clone(), server));
    let upstream = Arc::new(Upstream::new(&connector, has_authentication, stop.clone()));
    let mut supervisor = Supervisor {
        connection: Connection::new(
            connector,
            upstream.common_key(),
            upstream.common_capabilities(),
            CallerTokens::default(),
        ),
        upstream: upstream.clone(),
        publisher,
        lists: None,
    };
    let forever = async {
        if let Some(contract) = recorded_lists {
            let served = definitions::build(&upstream, &recorded::lists(&entry, &contract));
            supervisor.publisher.publish(&entry, served).await;
            return std::future::pending().await;
        }
        let mut failures = 0_u32;
        loop {
            let began = Instant::now();
            let Err(mut why) = supervisor.serve().await;
            if supervisor.lists.is_none() && !entry.token_services.is_empty() {
                why += "; the lists are read without a caller's token, so if the server needs one, \
                    give the entry a `contract` and `list_from_contract`";
            }
            supervisor.close().await;
            if began.elapsed() > Duration::from_secs(30) {
                failures = 0;
            }
            supervisor.publisher.back_off(&entry, why, failures).await;
            failures = failures.saturating_add(1);
        }
    };
    tokio::select! {
        () = forever => {}
        _ = stop.changed() => {}
    }
    supervisor.close().await;
    upstream.sessions_ended().await;
}

impl Supervisor {
    /// Serves one connection, and says why it ended.
    async fn serve(&mut self) -> Result<Infallible, String> {
        let client = Arc::new(self.connection.open(false).await?);
        tokio::select! {
            ended = self.keep_listing(&client) => ended,
            never = listen(&client) => match never {},
        }
    }

    async fn keep_listing(&mut self, client: &Arc<UpstreamClient>) -> Result<Infallible, String> {
        let entry = self.upstream.entry.clone();
        let domain = &entry.domain;
        let mut pause = POLL_INTERVAL;
        let mut failed_before = Vec::new();
        loop {
            let mut lists = self.lists.clone().unwrap_or_default();
            let failed = lists.update(client, entry.timeout).await?;
            let is_new = |method| failed_before.iter().all(|(other, _)| *other != method);
            for (method, why) in failed.iter().filter(|(method, _)| is_new(*method)) {
                let reason = entry.log_redactor.redact(why.clone());
                tracing::warn!(domain, method, reason, "an upstream's list cannot be read");
            }
            pause = match (failed.is_empty(), failed_before.is_empty()) {
                (true, _) => POLL_INTERVAL,
                (false, true) => MIN_LIST_INTERVAL,
                (false, false) => POLL_INTERVAL.min(pause * 2),
            };
            failed_before = failed;
            let earlier_client = self.upstream.client.send_replace(Some(client.clone()));
            entry.status.is_up.store(true, SeqCst);
            if earlier_client.is_none() {
                tracing::info!(domain, tools = lists.tools.len(), "upstream connected");
            }
            if self.lists.as_ref() != Some(&lists) {
                if let Some(before) = &self.lists {
                    changes::log(&entry, before, &lists);
                    entry.status.changes.fetch_add(1, SeqCst);
                }
                let mut served = definitions::build(&self.upstream, &lists);
                let failure = failed_before
                    .iter()
                    .find(|(method, _)| *method == "tools/list");
                served.tools_failure = failure.map(|(method, why)| {
                    entry.log_redactor.redact(format!("{method} failed: {why}"))
                });
                self.publisher.publish(&entry, served).await;
                self.lists = Some(lists);
            }
            sleep(MIN_LIST_INTERVAL).await;
            let _ = timeout(pause, client.notifications.recheck.notified()).await;
        }
    }

    async fn close(&mut self) {
        if let Some(client) = self.upstream.client.send_replace(None) {
            client.notifications.subscriptions.renew();
        }
        self.connection.close().await;
    }
}
