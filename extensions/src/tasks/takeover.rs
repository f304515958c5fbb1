//! Finds the records whose process has gone, and resumes or ends them.
//!
//! A process looks only while tasks or keys are in use, or some lease runs, so that an idle server
//! lets a serverless database sleep.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::{FutureExt, future::join_all};
use serde_json::Value;
use tokio::sync::Notify;
use toolrack_core::{
    platform::{Instant, sleep, spawn, timeout},
    store::Version,
    unstable::admit,
};

use super::{
    end::StoredEnd,
    entry::{KIND, TaskEntry},
    error::TaskError,
    leases::{LEASE_DURATION, Moment},
    service::Tasks,
    state::{Event, may_resume},
    task::{Ending, RunId, State},
};

const SEARCH_INTERVAL: Duration = Duration::from_secs(2);
/// A longer time between two answers of the store counts as an outage.
const MAX_GAP: Duration = Duration::from_secs(6);
/// How long after the last use, or the last running lease, a process goes on looking.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const IDLE_SEARCH_INTERVAL: Duration = Duration::from_secs(6 * 60 * 60);
/// How long a task is left to the replicas that have its tool, if there are any.
const UNCLAIMED_TIMEOUT: Duration = Duration::from_secs(60 * 60);

struct Takeover {
    last_answer: Option<Moment>,
    /// Since when the store has answered without an outage.
    reachable_since: Instant,
    last_needed: Instant,
    has_failed: bool,
    /// The lapsed records whose tool this process lacks, and since when it has seen them.
    unclaimed: HashMap<Version, Instant>,
}

impl Tasks {
    /// Has this process look for lapsed leases, now and for a while.
    pub fn watch_leases(self: &Arc<Self>) {
        self.used.notify_one();
        self.takeover.call_once(|| {
            spawn(take_over_forever(Arc::downgrade(self), self.used.clone()).boxed());
        });
    }

    async fn abandon(&self, mut entry: TaskEntry) {
        let end = StoredEnd::interrupted(&entry.task.tool);
        let client = entry.task.work().map(|work| self.client_of(work));
        let event = Event::Abandon(end);
        let applied = self
            .repository
            .apply(&mut entry, RunId::new(), &event)
            .await;
        let end = match (applied, &entry.task.state) {
            (Err(TaskError::Gone), _) => StoredEnd::interrupted(&entry.task.tool),
            (
                Ok(()),
                State::Ended(Ending {
                    end: Some(end),
                    was_interrupted: true,
                }),
            ) => end.clone(),
            _ => return,
        };
        tracing::warn!(target: "toolrack", tool = entry.task.tool, "ended a call whose process no longer renewed its lease");
        // Observers hear of it here, since its own process never told them.
        if let Some(Ok(client)) = client
            && let Ok(tool) = self.tool_of(&entry.task, &client)
            && let Ok(call) = admit(&self.server, tool, Value::Null, client, None, None)
        {
            call.split().1.set_result(&end.into_call_result());
        }
    }
}

async fn take_over_forever(tasks: Weak<Tasks>, used: Arc<Notify>) {
    let mut takeover = Takeover {
        last_answer: None,
        reachable_since: Instant::now(),
        last_needed: Instant::now(),
        has_failed: false,
        unclaimed: HashMap::new(),
    };
    while let Some(tasks) = tasks.upgrade().filter(|tasks| !tasks.server.is_draining()) {
        takeover.search(&tasks).await;
        drop(tasks);
        sleep(SEARCH_INTERVAL).await;
        if used.notified().now_or_never().is_some() {
            takeover.last_needed = Instant::now();
        } else if takeover.last_needed.elapsed() > IDLE_TIMEOUT {
            let _ = timeout(IDLE_SEARCH_INTERVAL, used.notified()).await;
            takeover.last_needed = Instant::now();
        }
    }
}

impl Takeover {
    async fn search(&mut self, tasks: &Arc<Tasks>) {
        let leases = match tasks.repository.store.leases(KIND).await {
            Ok(leases) => leases,
            Err(error) => {
                if !std::mem::replace(&mut self.has_failed, true) {
                    tracing::error!(target: "toolrack", %error, "could not look for interrupted tasks");
                }
                self.last_needed = Instant::now();
                return;
            }
        };
        self.has_failed = false;
        let previous = self.last_answer.replace(Moment::now());
        if previous.is_none_or(|previous| previous.elapsed() > MAX_GAP) {
            self.reachable_since = Instant::now();
        }
        // Leases lapse during an outage, so their holders get a lease's time to renew them after it.
        // A process that has just started or woken cannot know whether there has been one.
        let may_claim = self.reachable_since.elapsed() >= LEASE_DURATION;

        let mut is_needed = leases.any_running;
        let earlier = std::mem::take(&mut self.unclaimed);
        let mut claims = Vec::new();
        for (key, record) in leases.lapsed {
            // A record that this process cannot read is for a replica of a later version.
            let Ok(entry) = TaskEntry::read(key, record) else {
                continue;
            };
            let work = entry.task.work();
            let Some(Ok(client)) = work.map(|work| tasks.client_of(work)) else {
                continue;
            };
            let mut resumes = may_resume(&entry.task);
            if resumes && tasks.tool_of(&entry.task, &client).is_err() {
                let seen = earlier
                    .get(&entry.version)
                    .copied()
                    .unwrap_or_else(Instant::now);
                self.unclaimed.insert(entry.version, seen);
                if seen.elapsed() < UNCLAIMED_TIMEOUT {
                    continue;
                }
                resumes = false;
            }
            is_needed = true;
            let is_handed_over = matches!(entry.task.state, State::HandedOver(_));
            if !(may_claim || is_handed_over) || tasks.repository.leases.get(&entry.key).is_some() {
                continue;
            }
            claims.push(async move {
                if !resumes {
                    return tasks.abandon(entry).await;
                }
                tracing::info!(target: "toolrack", tool = entry.task.tool, "resuming a task");
                // The next search finds it again if this fails.
                let _ = tasks.go_on(entry, Event::Resume, client).await;
            });
        }
        if is_needed {
            self.last_needed = Instant::now();
        }
        join_all(claims).await;
    }
}
