//! A record whose lease this process has.

use std::sync::Arc;

use super::{
    end::End,
    error::{TaskError, setting_of},
    ledger::{Entry, LEASE, Ledger},
    task::Task,
};
use crate::store::{Key, LeaseChange, Limits, Put, Record, Version};

pub(super) struct Hold {
    pub ledger: Arc<Ledger>,
    pub task: Task,
    key: Key,
    version: Version,
    holder: Version,
}

impl Hold {
    /// For an entry that was just written with a new lease, or claimed.
    pub fn new(ledger: Arc<Ledger>, entry: Entry) -> Self {
        Self {
            ledger,
            task: entry.task,
            key: entry.key,
            version: entry.version,
            holder: entry.version,
        }
    }

    /// Stores the task, unless it has been cancelled or claimed.
    pub async fn write(&mut self, lease: LeaseChange, limits: Limits) -> Result<(), TaskError> {
        loop {
            match (self
                .ledger
                .put(&self.key, Some(self.version), &mut self.task, lease, limits))
            .await?
            {
                Put::Stored(version) => {
                    self.version = version;
                    return Ok(());
                }
                Put::Conflict(record) => self.catch_up(record)?,
                Put::Full(limit) => return Err(TaskError::Full(limit)),
            }
        }
    }

    /// Stores the task as it has ended or stopped for answers, and gives up the lease.
    pub async fn release(&mut self) -> Result<(), TaskError> {
        let written = self.write(LeaseChange::End, self.ledger.limits).await;
        let Err(TaskError::Full(limit)) = written else {
            return written;
        };
        let (tool, setting) = (&self.task.tool, setting_of(limit));
        tracing::error!(target: "toolrack", tool, "a result does not fit in the store ({setting})");
        let message = format!(
            "`{tool}` has run, but the server has no room to store what it gave ({setting})."
        );
        self.task.finish(End::fault("STORE_FULL", message), false);
        self.write(LeaseChange::End, Limits::NONE).await
    }

    pub async fn renew(&mut self) -> Result<(), TaskError> {
        let version = self
            .ledger
            .store
            .renew(&self.key, self.holder, LEASE)
            .await?;
        self.version = version.ok_or(TaskError::Gone)?;
        Ok(())
    }

    pub async fn erase(&mut self) -> Result<(), TaskError> {
        while !self.ledger.store.delete(&self.key, self.version).await? {
            let record = self.ledger.store.get(&self.key).await?;
            self.catch_up(record)?;
        }
        self.ledger.ring(&self.task.id, true);
        Ok(())
    }

    /// A write of our own may have been made although it failed or was dropped.
    fn catch_up(&mut self, record: Option<Record>) -> Result<(), TaskError> {
        let is_ours = |record: &Record| {
            record
                .lease
                .is_some_and(|lease| lease.holder == self.holder)
        };
        self.version = record.filter(is_ours).ok_or(TaskError::Gone)?.version;
        Ok(())
    }
}
