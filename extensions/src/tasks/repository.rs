//! Reads and writes the records in the store, keeps the leases of those that this process runs, and
//! tells watchers in this process of each change.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::sync::{Semaphore, SemaphorePermit, watch};
use toolrack_core::{
    Caller,
    platform::timeout,
    store::{Key, LeaseChange, Limits, Put, Record, Store, StoreError, Version, Write},
    util::lock,
};

use super::{
    end::StoredEnd,
    error::{TaskError, setting_of},
    options::TaskSettings,
    task::Task,
};

pub(super) const KIND: &str = "call";
/// How long a record stays with a process that has stopped renewing it.
pub(super) const LEASE_DURATION: Duration = Duration::from_secs(15);
const KEY_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
/// Only this many new calls write at a time, so that a burst of them leaves the store's other
/// connections to the calls that are running.
const MAX_NEW_CALLS_WRITING: usize = 3;
const ADMISSION_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct TaskRepository {
    pub store: Arc<dyn Store>,
    pub limits: Limits,
    result_lifetime: Duration,
    admissions: Semaphore,
    /// By task id. The value says whether the task has ended.
    watchers: Mutex<HashMap<String, watch::Sender<bool>>>,
}

/// A record as it was last read or written.
pub(super) struct TaskEntry {
    pub key: Key,
    pub task: Task,
    pub version: Version,
}

impl TaskEntry {
    pub fn read(key: Key, record: Record) -> Result<Self, StoreError> {
        let task = Task::read(&record.value)?;
        let version = record.version;
        Ok(Self { key, task, version })
    }
}

/// Is woken when this process changes one record. What other replicas do is found by reading the
/// store.
pub struct TaskWatcher {
    repository: Arc<TaskRepository>,
    id: String,
    changes: watch::Receiver<bool>,
}

/// The key of a task's record. Anonymous callers are one owner, so only the id guards their tasks.
pub(super) fn key_of(caller: &Caller, id: &str) -> Key {
    let (slot, _) = id.split_once('-').unwrap_or((id, ""));
    Key::new(KIND, caller.owner().unwrap_or_default(), slot)
}

impl TaskRepository {
    pub fn new(store: Arc<dyn Store>, settings: &TaskSettings, byte_limits: Limits) -> Self {
        Self {
            store,
            limits: Limits {
                owner_leases: settings.mcp_max_tasks_per_caller.into(),
                total_leases: settings.mcp_max_tasks.into(),
                ..byte_limits
            },
            result_lifetime: Duration::from_secs(settings.mcp_task_ttl_secs.into()),
            admissions: Semaphore::new(MAX_NEW_CALLS_WRITING),
            watchers: Mutex::default(),
        }
    }

    /// New calls stop short of the limits on bytes, to leave room for the results of those that run.
    pub fn limits_for_new(&self, is_task: bool) -> Limits {
        let leases = if is_task { self.limits } else { Limits::NONE };
        Limits {
            owner_bytes: self.limits.owner_bytes / 4 * 3,
            total_bytes: self.limits.total_bytes / 4 * 3,
            ..leases
        }
    }

    /// Waits until a new call may write its record.
    pub async fn admission(&self) -> Result<SemaphorePermit<'_>, TaskError> {
        match timeout(ADMISSION_TIMEOUT, self.admissions.acquire()).await {
            Ok(Ok(permit)) => Ok(permit),
            _ => Err(StoreError::new("the store is behind with new calls").into()),
        }
    }

    pub fn longest_lifetime(&self) -> Duration {
        self.result_lifetime.max(KEY_LIFETIME)
    }

    pub async fn get(&self, key: &Key) -> Result<Option<TaskEntry>, TaskError> {
        let record = self.store.get(key).await?;
        let entry = record.map(|record| TaskEntry::read(key.clone(), record));
        Ok(entry.transpose()?)
    }

    /// Stores an entry's task, unless its record has changed since it was read.
    pub async fn update(
        &self,
        entry: &mut TaskEntry,
        lease: LeaseChange,
        limits: Limits,
    ) -> Result<Put, TaskError> {
        let TaskEntry { key, task, version } = entry;
        let put = self.put(key, Some(*version), task, lease, limits).await?;
        if let Put::Stored(stored) = put {
            *version = stored;
        }
        Ok(put)
    }

    pub async fn put(
        &self,
        key: &Key,
        expected: Option<Version>,
        task: &mut Task,
        lease: LeaseChange,
        limits: Limits,
    ) -> Result<Put, TaskError> {
        let kept = if task.has_key() {
            self.longest_lifetime()
        } else {
            self.result_lifetime
        };
        // A record must outlast its run, and the lapse of its lease.
        let ttl = kept
            + (task.work.as_ref()).map_or(Duration::ZERO, |work| work.timeout + 2 * LEASE_DURATION);
        let write = Write::new(task.write(ttl), ttl).lease(lease).limits(limits);
        let put = self.store.put(key, expected, write).await?;
        if matches!(put, Put::Stored(_)) {
            self.notify_watchers(&task.id, task.end.is_some());
        }
        Ok(put)
    }

    pub fn notify_watchers(&self, id: &str, has_ended: bool) {
        if let Some(watcher) = lock(&self.watchers).get(id) {
            watcher.send_replace(has_ended);
        }
    }

    pub fn watcher(self: &Arc<Self>, id: &str) -> TaskWatcher {
        TaskWatcher {
            changes: lock(&self.watchers)
                .entry(id.to_owned())
                .or_default()
                .subscribe(),
            repository: self.clone(),
            id: id.to_owned(),
        }
    }
}

impl TaskWatcher {
    // Neither wait can fail, since the repository keeps the sender for as long as there is a
    // watcher.
    pub(super) async fn changed(&mut self) {
        let _ = self.changes.changed().await;
    }

    pub(super) async fn ended(&mut self) {
        let _ = self.changes.wait_for(|has_ended| *has_ended).await;
    }
}

impl Drop for TaskWatcher {
    fn drop(&mut self) {
        let mut watchers = lock(&self.repository.watchers);
        // The receiver is dropped under the lock, or two watchers that are dropped together could
        // each see the other, and neither remove the sender.
        self.changes = watch::channel(false).1;
        if watchers.get(&self.id).is_some_and(watch::Sender::is_closed) {
            watchers.remove(&self.id);
        }
    }
}

/// A task whose lease this process holds.
pub(super) struct LeasedTask {
    pub repository: Arc<TaskRepository>,
    pub entry: TaskEntry,
    holder: Version,
}

impl LeasedTask {
    /// Takes an entry that was just written with a new lease, or claimed.
    pub fn new(repository: Arc<TaskRepository>, entry: TaskEntry) -> Self {
        Self {
            repository,
            holder: entry.version,
            entry,
        }
    }

    /// Stores the task, unless it has been cancelled or claimed.
    pub async fn write(&mut self, lease: LeaseChange, limits: Limits) -> Result<(), TaskError> {
        loop {
            let put = self.repository.update(&mut self.entry, lease, limits);
            match put.await? {
                Put::Stored(_) => return Ok(()),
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
        let tool = &self.entry.task.tool;
        let setting = setting_of(limit);
        tracing::error!(target: "toolrack", tool, "a result does not fit in the store ({setting})");
        let message = format!(
            "`{tool}` has run, but the server has no room to store what it gave ({setting})."
        );
        self.entry
            .task
            .finish(StoredEnd::fault("STORE_FULL", message), false);
        self.write(LeaseChange::End, Limits::NONE).await
    }

    pub async fn renew(&mut self) -> Result<(), TaskError> {
        let store = &self.repository.store;
        let renewed = store.renew(&self.entry.key, self.holder, LEASE_DURATION);
        self.entry.version = renewed.await?.ok_or(TaskError::Gone)?;
        Ok(())
    }

    pub async fn erase(&mut self) -> Result<(), TaskError> {
        let store = self.repository.store.clone();
        while !store.delete(&self.entry.key, self.entry.version).await? {
            self.catch_up(store.get(&self.entry.key).await?)?;
        }
        self.repository.notify_watchers(&self.entry.task.id, true);
        Ok(())
    }

    /// Takes the record's current version if the lease is still ours. A write of our own may have
    /// been made although it failed or was dropped.
    fn catch_up(&mut self, record: Option<Record>) -> Result<(), TaskError> {
        let is_ours = |record: &Record| record.lease.is_some_and(|it| it.holder == self.holder);
        self.entry.version = record.filter(is_ours).ok_or(TaskError::Gone)?.version;
        Ok(())
    }
}
