//! A server's tasks, as requests read, await and cancel them.

use std::{
    sync::{Arc, Once, OnceLock, Weak},
    time::Duration,
};

use tokio::sync::watch;

use super::{
    end::End,
    error::TaskError,
    ledger::{Bell, Entry, Ledger, key_of},
    task::Task,
};
use crate::{
    api::Caller,
    call::pipeline::Pipeline,
    platform::{Instant, sleep, sleep_until},
    settings::GeneralSettings,
    store::{LeaseChange, Limits, Put, Store},
    util::until,
};

/// How often a waiting request looks for what another replica has done.
const POLL: Duration = Duration::from_millis(500);
/// How long interrupted calls get to put that on record.
const LAST_WRITES: Duration = Duration::from_secs(2);

pub struct Tasks {
    pub(super) ledger: Arc<Ledger>,
    /// How long a client without the extension waits for a result in one call.
    pub(super) wait: Duration,
    pub(super) pipeline: OnceLock<Weak<Pipeline>>,
    pub(super) stage: watch::Sender<Stage>,
    pub(super) adopting: Once,
    /// Each run holds a clone until its end is on record.
    pub(super) runs: Arc<()>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Stage {
    Serving,
    Draining,
    Interrupting,
}

/// Who asks about a task, and on which domain's endpoint.
#[derive(Clone)]
pub struct Reader {
    pub caller: Caller,
    pub domain: Option<String>,
}

impl Tasks {
    /// It does not touch the store.
    pub fn new(store: Arc<dyn Store>, settings: &GeneralSettings) -> Arc<Self> {
        Arc::new(Self {
            ledger: Arc::new(Ledger::new(store, settings)),
            wait: Duration::from_secs(settings.mcp_task_wait_secs.into()),
            pipeline: OnceLock::new(),
            stage: watch::Sender::new(Stage::Serving),
            adopting: Once::new(),
            runs: Arc::default(),
        })
    }

    /// The longest that a result stays on record.
    pub fn retention(&self) -> Duration {
        self.ledger.longest_lifetime()
    }

    pub(super) fn pipeline(&self) -> Option<Arc<Pipeline>> {
        self.pipeline.get()?.upgrade()
    }

    pub async fn get(self: &Arc<Self>, reader: &Reader, id: &str) -> Result<Task, TaskError> {
        Ok(self.find(reader, id).await?.task)
    }

    pub(super) async fn find(
        self: &Arc<Self>,
        reader: &Reader,
        id: &str,
    ) -> Result<Entry, TaskError> {
        self.keep_adopting();
        let is_in_reach = |Entry { task, .. }: &Entry| {
            task.id == id
                && reader
                    .domain
                    .as_ref()
                    .is_none_or(|domain| *domain == task.domain)
        };
        let entry = self.ledger.get(&key_of(&reader.caller, id)).await?;
        let entry = entry.filter(is_in_reach).ok_or(TaskError::Gone)?;
        match &entry.task.scope {
            Some(scope) if !reader.caller.has_scope(scope) => Err(TaskError::Denied {
                tool: entry.task.tool.clone(),
                scope: scope.clone(),
            }),
            _ => Ok(entry),
        }
    }

    /// Returns the task as it is afterwards. One that has ended stays as it is.
    pub async fn cancel(self: &Arc<Self>, reader: &Reader, id: &str) -> Result<Task, TaskError> {
        loop {
            let Entry {
                key,
                mut task,
                version,
            } = self.find(reader, id).await?;
            if task.end.is_some() {
                return Ok(task);
            }
            task.finish(End::Cancelled, true);
            // Its runner stops when it finds that the lease is gone.
            let put = self.ledger.put(
                &key,
                Some(version),
                &mut task,
                LeaseChange::End,
                Limits::NONE,
            );
            if let Put::Stored(_) = put.await? {
                return Ok(task);
            }
        }
    }

    pub fn bell(&self, id: &str) -> Bell {
        self.ledger.bell(id)
    }

    /// Waits until it is worth reading the task again.
    pub async fn pause(&self, bell: &mut Bell) {
        tokio::select! {
            () = bell.changed() => {}
            () = sleep(POLL), if self.ledger.store.is_shared() => {}
        }
    }

    /// Pauses, and returns false if the request should rather be answered now.
    pub(super) async fn pause_before(&self, deadline: Instant, bell: &mut Bell) -> bool {
        // A client can come back for what is in a shared store, so it need not hold up a shutdown.
        let last = match self.ledger.store.is_shared() {
            true => Stage::Draining,
            false => Stage::Interrupting,
        };
        Instant::now() < deadline
            && tokio::select! {
                biased;
                () = self.reached(last) => false,
                () = self.pause(bell) => true,
                () = sleep_until(deadline) => false,
            }
    }

    pub(super) async fn reached(&self, stage: Stage) {
        // The sender is our own.
        let _ = self.stage.subscribe().wait_for(|now| *now >= stage).await;
    }

    pub fn is_busy(&self) -> bool {
        Arc::strong_count(&self.runs) > 1
    }

    /// Takes over no more tasks from other processes.
    pub fn drain(&self) {
        self.stage.send_replace(Stage::Draining);
    }

    /// Stops what still runs. It is handed over if it resumes, and fails otherwise.
    pub async fn interrupt(&self) {
        self.stage.send_replace(Stage::Interrupting);
        until(Instant::now() + LAST_WRITES, || !self.is_busy()).await;
    }
}
