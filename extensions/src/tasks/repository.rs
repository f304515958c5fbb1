//! Makes the transitions of `state` in the store, each with one write, and reads records. What this
//! process runs or has just ended is read from memory.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::{FutureExt, future::join_all};
use toolrack_core::{
    extension::ServerHandle,
    platform::{Instant, sleep, spawn},
    store::{Key, Lease, LeaseChange, Limits, Put, Store, Write},
    unstable::{ClientContext, Permit, reserve_for_parsing, reserve_memory},
    util::lock,
};

use super::{
    end::StoredEnd,
    entry::TaskEntry,
    error::TaskError,
    format::read,
    inputs::Inputs,
    leases::{LEASE_DURATION, Leases},
    options::TaskSettings,
    state::{self, Event, HolderEvent, RequestEvent, Transition},
    task::{Attachment, RunId, State, Task},
    watchers::{Watcher, Watchers},
};

const KEY_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
/// How often the watched records are read, for progress and for what other replicas have done.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// How many ended tasks stay in memory, and for how long, since their clients are about to ask.
const MAX_RECENT: usize = 2048;
const RECENT_LIFETIME: Duration = Duration::from_secs(60);

pub(super) struct TaskRepository {
    pub store: Arc<dyn Store>,
    pub leases: Arc<Leases>,
    server: ServerHandle,
    limits: Limits,
    result_lifetime: Duration,
    watchers: Arc<Watchers>,
    recent: Mutex<RecentTasks>,
}

#[derive(Default)]
struct RecentTasks {
    /// With the time until which each may be used.
    by_key: HashMap<Key, (TaskEntry, Instant)>,
    oldest_first: VecDeque<Key>,
}

/// How a write ended, if it did not fail.
pub(super) enum Written {
    Stored(TaskEntry),
    /// This is there instead of what was expected.
    Conflict(Option<TaskEntry>),
}

impl TaskRepository {
    pub fn new(store: Arc<dyn Store>, settings: &TaskSettings, server: &ServerHandle) -> Self {
        Self {
            leases: Leases::new(store.clone()),
            store,
            server: server.clone(),
            limits: Limits {
                owner_leases: settings.mcp_max_tasks_per_caller.into(),
                total_leases: settings.mcp_max_tasks.into(),
                ..server.store_limits()
            },
            result_lifetime: Duration::from_secs(settings.mcp_task_ttl_secs.into()),
            watchers: Arc::default(),
            recent: Mutex::default(),
        }
    }

    pub fn longest_lifetime(&self) -> Duration {
        self.result_lifetime.max(KEY_LIFETIME)
    }

    pub fn in_memory(&self, key: &Key) -> Option<TaskEntry> {
        self.leases.get(key).and_then(|it| it.entry()).or_else(|| {
            let recent = lock(&self.recent);
            let (entry, until) = recent.by_key.get(key)?;
            (Instant::now() < *until).then(|| entry.clone())
        })
    }

    pub async fn get(&self, key: &Key) -> Result<Option<TaskEntry>, TaskError> {
        match self.in_memory(key) {
            Some(entry) => Ok(Some(entry)),
            None => self.get_stored(key).await,
        }
    }

    pub async fn get_stored(&self, key: &Key) -> Result<Option<TaskEntry>, TaskError> {
        let record = self.store.get(key).await?;
        let entry = record.map(|record| TaskEntry::read(key.clone(), record));
        Ok(entry.transpose()?)
    }

    /// How it ended, with the memory that this takes, or `None` if it has not.
    pub async fn end_of(
        &self,
        entry: &TaskEntry,
        client: &ClientContext,
    ) -> Result<Option<(StoredEnd, Option<Permit>)>, TaskError> {
        let State::Ended(ending) = &entry.task.state else {
            return Ok(None);
        };
        if let Some(end) = &ending.end {
            return Ok(Some((end.clone(), None)));
        }
        let (attachments, memory) = self.attachments(entry, client).await?;
        let end = read(attachments.last().ok_or(TaskError::Gone)?)?;
        Ok(Some((end, memory)))
    }

    /// What its next round starts from, with the memory that this takes.
    pub async fn inputs_of(
        &self,
        entry: &TaskEntry,
        client: &ClientContext,
    ) -> Result<(Inputs, Option<Permit>), TaskError> {
        let mut inputs = entry.task.work().ok_or(TaskError::Gone)?.inputs.clone();
        let (attachments, memory) = self.attachments(entry, client).await?;
        for attachment in attachments {
            inputs.merge(read(&attachment)?);
        }
        Ok((inputs, memory))
    }

    async fn attachments(
        &self,
        entry: &TaskEntry,
        client: &ClientContext,
    ) -> Result<(Vec<Vec<u8>>, Option<Permit>), TaskError> {
        if entry.attached_bytes == 0 {
            return Ok((Vec::new(), None));
        }
        let length = entry.attached_bytes.try_into().unwrap_or(usize::MAX);
        let mut memory =
            reserve_memory(&self.server, client, length).map_err(TaskError::Refused)?;
        let attachments = self.store.attachments(&entry.key, entry.version).await?;
        let attachments = attachments.ok_or(TaskError::Gone)?;
        reserve_for_parsing(&self.server, &attachments, &mut memory).map_err(TaskError::Refused)?;
        Ok((attachments, Some(memory)))
    }

    /// Stores a new call, which `run` then holds.
    pub async fn create(
        &self,
        key: &Key,
        task: Task,
        attachment: Option<Attachment>,
        run: RunId,
    ) -> Result<Written, TaskError> {
        // New calls stop short of the limits on bytes, to leave room for the results of those that
        // run.
        let limits = Limits {
            owner_bytes: self.limits.owner_bytes / 4 * 3,
            total_bytes: self.limits.total_bytes / 4 * 3,
            ..self.limits
        };
        let (task, write) = self.prepare(None, task, attachment, run);
        self.put(key, None, task, write.limits(limits), run).await
    }

    /// Makes the transition for `event`, and leaves `entry` as the record then is. It fails with
    /// `Gone` if there is then none.
    pub async fn apply(
        &self,
        entry: &mut TaskEntry,
        run: RunId,
        event: &Event,
    ) -> Result<(), TaskError> {
        let needs_lapse = matches!(event, Event::Resume | Event::Abandon(_));
        while !needs_lapse || entry.lease.as_ref().is_some_and(|lease| lease.lapsed) {
            let written = match state::next(&entry.task, run, event) {
                Transition::Stay => break,
                Transition::Erase => self.erase(entry).await?,
                Transition::Write(task, attachment) => {
                    let (task, mut write) = self.prepare(Some(entry), *task, attachment, run);
                    write.yields_to_lease = needs_lapse;
                    write.limits = self.limits_for(event);
                    self.put(&entry.key, Some(entry), task, write, run).await?
                }
            };
            match written {
                Written::Stored(stored) => {
                    *entry = stored;
                    break;
                }
                Written::Conflict(found) => {
                    let found = found.filter(|found| found.task.id == entry.task.id);
                    *entry = found.ok_or(TaskError::Gone)?;
                }
            }
        }
        Ok(())
    }

    /// Only what brings new content is held to the limits, so that a full store can still stop a call.
    fn limits_for(&self, event: &Event) -> Limits {
        match event {
            Event::Holder(HolderEvent::End(ending, None))
                if matches!(ending.end, Some(StoredEnd::Fault(_))) =>
            {
                Limits::NONE
            }
            Event::Request(RequestEvent::Answer(_) | RequestEvent::NextRound { .. })
            | Event::Holder(
                HolderEvent::Steps(_) | HolderEvent::Asked { .. } | HolderEvent::End(..),
            ) => self.limits,
            _ => Limits::NONE,
        }
    }

    fn prepare(
        &self,
        old: Option<&TaskEntry>,
        mut task: Task,
        attachment: Option<Attachment>,
        run: RunId,
    ) -> (Task, Write) {
        let kept = if task.has_key() {
            self.longest_lifetime()
        } else {
            self.result_lifetime
        };
        // A record must outlast its run, and the lapse of its lease.
        let ttl = kept + (task.work()).map_or(Duration::ZERO, |it| it.timeout + 4 * LEASE_DURATION);
        task.stamp(ttl);
        let mut write = Write::new(serde_json::to_vec(&task).expect("a record is JSON"), ttl);
        let was_held = old.is_some_and(|old| old.task.is_held_by(run));
        write.lease = match &task.state {
            State::Running(_) if !was_held => LeaseChange::Take(LEASE_DURATION),
            State::Running(_) | State::Cancelling(_) => LeaseChange::Keep,
            State::HandedOver(_) => LeaseChange::Take(Duration::ZERO),
            State::InputRequired(_) | State::Ended(_) => LeaseChange::End,
        };
        write.is_counted = task.work().is_some_and(|work| work.is_task);
        write.keeps_attachments = task.work().is_some();
        write.attachments.extend(attachment);
        (task, write)
    }

    async fn put(
        &self,
        key: &Key,
        old: Option<&TaskEntry>,
        task: Task,
        write: Write,
        run: RunId,
    ) -> Result<Written, TaskError> {
        let kept = old.filter(|_| write.keeps_attachments);
        let attached_bytes = kept.map_or(0, |old| old.attached_bytes) + write.attached_bytes(None);
        let lease = write.lease;
        let version = match self.store.put(key, old.map(|it| it.version), write).await? {
            Put::Stored(version, usage) => {
                self.server.report_store_usage(key, usage);
                version
            }
            Put::Conflict(record) => {
                let found = record.map(|record| TaskEntry::read(key.clone(), record));
                return Ok(Written::Conflict(found.transpose()?));
            }
            Put::Full(limit) => return Err(TaskError::Full(limit)),
        };
        let entry = TaskEntry {
            key: key.clone(),
            lease: match lease {
                LeaseChange::Take(duration) => Some(Lease {
                    holder: version,
                    lapsed: duration.is_zero(),
                    note: Vec::new(),
                }),
                LeaseChange::Keep => old.and_then(|old| old.lease.clone()),
                LeaseChange::End => None,
            },
            progress: task.work().and_then(|work| work.progress.clone()),
            task,
            version,
            attached_bytes,
        };
        let was_task = old
            .and_then(|old| old.task.work())
            .is_some_and(|it| it.is_task);
        if was_task && entry.task.work().is_none() {
            self.remember(&entry);
        }
        let lease = self.leases.get(key);
        let lease = lease.filter(|lease| lease.run == run || entry.task.is_held_by(lease.run));
        let with_progress = lease.and_then(|lease| {
            lease.update(&entry);
            lease.entry()
        });
        (self.watchers).changed(key, with_progress.as_ref().or(Some(&entry)));
        Ok(Written::Stored(entry))
    }

    async fn erase(&self, entry: &TaskEntry) -> Result<Written, TaskError> {
        if !self.store.delete(&entry.key, entry.version).await? {
            return Ok(Written::Conflict(self.get_stored(&entry.key).await?));
        }
        if let Some(lease) = self.leases.get(&entry.key)
            && entry.task.is_held_by(lease.run)
        {
            lease.check(None);
        }
        self.watchers.changed(&entry.key, None);
        Ok(Written::Conflict(None))
    }

    /// A record that has ended never changes again.
    fn remember(&self, entry: &TaskEntry) {
        let until = Instant::now() + RECENT_LIFETIME.min(self.result_lifetime);
        let mut recent = lock(&self.recent);
        if recent.oldest_first.len() == MAX_RECENT
            && let Some(oldest) = recent.oldest_first.pop_front()
        {
            recent.by_key.remove(&oldest);
        }
        recent.oldest_first.push_back(entry.key.clone());
        (recent.by_key).insert(entry.key.clone(), (entry.clone(), until));
    }

    pub fn watch(self: &Arc<Self>, key: &Key) -> Watcher {
        let (watcher, is_first) = self.watchers.watch(key);
        if is_first {
            spawn(self.clone().poll_watched().boxed());
        }
        watcher
    }

    async fn poll_watched(self: Arc<Self>) {
        loop {
            sleep(POLL_INTERVAL).await;
            let Some((keys, time)) = self.watchers.due() else {
                return;
            };
            // The store makes one statement of reads that wait at the same time.
            join_all(keys.iter().map(|key| self.poll(key, time))).await;
        }
    }

    async fn poll(&self, key: &Key, time: u64) {
        if let Ok(entry) = self.get(key).await {
            self.watchers.polled(key, entry, time);
        }
    }
}
