//! A record whose lease this process has.

use std::sync::Arc;

use toolrack_core::store::{Key, LeaseChange, Limits, Put, Record, Version};

use super::{
    end::StoredEnd,
    error::{TaskError, setting_of},
    repository::{LEASE_DURATION, TaskEntry, TaskRepository},
    task::Task,
};

pub(super) struct LeasedTask {
    pub repository: Arc<TaskRepository>,
    pub task: Task,
    key: Key,
    version: Version,
    holder: Version,
}

impl LeasedTask {
    /// Takes an entry that was just written with a new lease, or claimed.
    pub fn new(repository: Arc<TaskRepository>, entry: TaskEntry) -> Self {
        Self {
            repository,
            task: entry.task,
            key: entry.key,
            version: entry.version,
            holder: entry.version,
        }
    }

    /// Stores the task, unless it has been cancelled or claimed.
    pub async fn write(&mut self, lease: LeaseChange, limits: Limits) -> Result<(), TaskError> {
        loop {
            match (self.repository.put(
                &self.key,
                Some(self.version),
                &mut self.task,
                lease,
                limits,
            ))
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
        let written = self.write(LeaseChange::End, self.repository.limits).await;
        let Err(TaskError::Full(limit)) = written else {
            return written;
        };
        let (tool, setting) = (&self.task.tool, setting_of(limit));
        tracing::error!(target: "toolrack", tool, "a result does not fit in the store ({setting})");
        let message = format!(
            "`{tool}` has run, but the server has no room to store what it gave ({setting})."
        );
        self.task
            .finish(StoredEnd::fault("STORE_FULL", message), false);
        self.write(LeaseChange::End, Limits::NONE).await
    }

    pub async fn renew(&mut self) -> Result<(), TaskError> {
        let version = self
            .repository
            .store
            .renew(&self.key, self.holder, LEASE_DURATION)
            .await?;
        self.version = version.ok_or(TaskError::Gone)?;
        Ok(())
    }

    pub async fn erase(&mut self) -> Result<(), TaskError> {
        while !self
            .repository
            .store
            .delete(&self.key, self.version)
            .await?
        {
            let record = self.repository.store.get(&self.key).await?;
            self.catch_up(record)?;
        }
        self.repository.notify_watchers(&self.task.id, true);
        Ok(())
    }

    /// Takes the record's current version if the lease is still ours. A write of our own may have
    /// been made although it failed or was dropped.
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
