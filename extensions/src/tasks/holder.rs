//! A record whose lease this process holds, and the writes that it makes until it lets go.

use std::sync::Arc;

use toolrack_core::platform::sleep;

use super::{
    end::StoredEnd,
    entry::TaskEntry,
    error::{TaskError, setting_of},
    leases::{Lease, Moment, RETRY_DELAY},
    service::Tasks,
    state::{Event, HolderEvent},
    task::{Ending, RunId},
};

/// Dropping it stops the renewal of the lease.
pub(super) struct Holder {
    pub tasks: Arc<Tasks>,
    pub entry: TaskEntry,
    pub lease: Arc<Lease>,
    /// Keeps the shutdown waiting until the end is on record.
    _busy: Box<dyn Send + Sync>,
}

impl Holder {
    /// Takes an entry that `run` holds, by a write that was sent no earlier than `taken`.
    pub fn new(tasks: &Arc<Tasks>, entry: TaskEntry, run: RunId, taken: Moment) -> Self {
        Self {
            lease: tasks.repository.leases.hold(&entry, run, taken),
            _busy: Box::new((tasks.rounds.token(), tasks.server.delay_shutdown())),
            tasks: tasks.clone(),
            entry,
        }
    }

    async fn apply(&mut self, event: &Event) -> Result<(), TaskError> {
        let repository = &self.tasks.repository;
        let applied = repository
            .apply(&mut self.entry, self.lease.run, event)
            .await;
        let is_gone = matches!(applied, Err(TaskError::Gone));
        self.lease.check(Some(&self.entry).filter(|_| !is_gone));
        applied
    }

    /// Stores `event` of a running function, however long the store is down. It fails with `Gone` if
    /// the function must stop.
    pub async fn apply_with_retries(&mut self, event: HolderEvent) -> Result<(), TaskError> {
        let event = Event::Holder(event);
        loop {
            match self.apply(&event).await {
                Err(TaskError::Store(_)) => sleep(RETRY_DELAY).await,
                Ok(()) if self.lease.stop.initialized() => return Err(TaskError::Gone),
                applied => return applied,
            }
        }
    }

    /// Stores the last event of the round, and gives it back if the store has failed.
    pub async fn try_to_finish(&mut self, event: HolderEvent) -> Option<Event> {
        let mut event = Event::Holder(event);
        let error = self.store_last(&mut event).await.err()?;
        let tool = &self.entry.task.tool;
        tracing::error!(target: "toolrack", tool, error, "could not store how a call ended; trying again");
        Some(event)
    }

    /// Tries until the server stops. The lease is renewed meanwhile, so nobody takes the call for one
    /// that was interrupted.
    pub async fn finish(mut self, mut event: Event) {
        while !self.tasks.has_stopped() {
            sleep(RETRY_DELAY).await;
            if self.store_last(&mut event).await.is_ok() {
                return;
            }
        }
    }

    async fn store_last(&mut self, event: &mut Event) -> Result<(), String> {
        loop {
            let limit = match self.apply(event).await {
                Err(TaskError::Store(error)) => return Err(error.to_string()),
                Err(TaskError::Full(limit)) => limit,
                _ => return Ok(()),
            };
            let tool = &self.entry.task.tool;
            let setting = setting_of(limit);
            tracing::error!(target: "toolrack", tool, "a result does not fit in the store ({setting})");
            let message = format!(
                "`{tool}` has run, but the server has no room to store what it gave ({setting})."
            );
            let (ending, _) = Ending::new(StoredEnd::fault("STORE_FULL", message), false);
            *event = Event::Holder(HolderEvent::End(ending, None));
        }
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        self.tasks.repository.leases.release(&self.lease);
    }
}
