//! The store of one process.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::BoxFuture;

use super::{
    error::StoreFuture,
    interface::{Event, Store, Subscription},
    log::Log,
    memory_log::MemoryLog,
    record::{
        Key, Lease, LeaseChange, Leases, MAX_DURATION, MAX_LAPSED, Put, Record, Renewal, Usage,
        Version, Write,
    },
    subscriptions::Subscriptions,
};
use crate::{platform::Instant, util::lock};

/// A store in this process's memory.
#[derive(Default)]
pub struct MemoryStore {
    kinds: Mutex<HashMap<&'static str, Records>>,
    subscriptions: Subscriptions,
    log: MemoryLog,
}

impl MemoryStore {
    /// Runs `work` on the records of one kind, once all that have expired are gone.
    fn with<'a, T>(
        &'a self,
        kind: &'static str,
        work: impl FnOnce(&mut Records, Instant) -> T + Send + 'a,
    ) -> StoreFuture<'a, T> {
        Box::pin(async move {
            let mut kinds = lock(&self.kinds);
            let now = Instant::now();
            kinds.values_mut().for_each(|records| records.sweep(now));
            Ok(work(kinds.entry(kind).or_default(), now))
        })
    }
}

impl Store for MemoryStore {
    fn is_shared(&self) -> bool {
        false
    }

    fn get<'a>(&'a self, key: &'a Key) -> StoreFuture<'a, Option<Record>> {
        self.with(key.kind, |records, now| records.get(key, now))
    }

    fn attachments<'a>(
        &'a self,
        key: &'a Key,
        version: Version,
    ) -> StoreFuture<'a, Option<Vec<Vec<u8>>>> {
        self.with(key.kind, move |records, _| {
            let entry = records.entries.get(key)?;
            let is_there = entry.record.version == version && !entry.attachments.is_empty();
            is_there.then(|| entry.attachments.iter().map(|it| it.to_vec()).collect())
        })
    }

    fn put<'a>(
        &'a self,
        key: &'a Key,
        expected: Option<Version>,
        write: Write,
    ) -> StoreFuture<'a, Put> {
        self.with(key.kind, move |records, now| {
            records.put(key, expected, write, now)
        })
    }

    fn delete<'a>(&'a self, key: &'a Key, expected: Version) -> StoreFuture<'a, bool> {
        self.with(key.kind, move |records, _| {
            let found = records.entries.get(key).map(|entry| entry.record.version);
            if found == Some(expected) {
                records.remove(key);
            }
            !records.entries.contains_key(key)
        })
    }

    fn renew<'a>(
        &'a self,
        leases: &'a [Renewal],
        duration: Duration,
    ) -> StoreFuture<'a, Vec<Option<Version>>> {
        Box::pin(async move {
            let mut versions = Vec::new();
            for lease in leases {
                let renew = |records: &mut Records, now| {
                    records.renew(lease, now + duration.min(MAX_DURATION))
                };
                versions.push(self.with(lease.key.kind, renew).await?);
            }
            Ok(versions)
        })
    }

    fn leases(&self, kind: &'static str) -> StoreFuture<'_, Leases> {
        self.with(kind, |records, now| {
            let latest_first = records.by_lease_end.iter().rev();
            let lapsed = latest_first.filter(|(end, _)| *end <= now).take(MAX_LAPSED);
            let lapsed = lapsed.filter_map(|(_, key)| Some((key.clone(), records.get(key, now)?)));
            Leases {
                lapsed: lapsed.collect(),
                any_running: (records.by_lease_end.last()).is_some_and(|(end, _)| *end > now),
            }
        })
    }

    fn publish<'a>(&'a self, topic: &'a str, message: &'a [u8]) -> StoreFuture<'a, bool> {
        let event = Event::Message(message.into());
        Box::pin(async move { Ok(self.subscriptions.send(topic.as_bytes(), event).await) })
    }

    fn subscribe<'a>(&'a self, topic: &'a str) -> BoxFuture<'a, Subscription> {
        Box::pin(async move { self.subscriptions.subscribe(topic.as_bytes()) })
    }

    fn log(&self) -> Option<&dyn Log> {
        Some(&self.log)
    }
}

struct Entry {
    /// Whether its lease has lapsed is filled in when it is read.
    record: Record,
    attachments: Vec<Arc<[u8]>>,
    expires: Instant,
    lease_end: Option<Instant>,
    is_counted: bool,
}

impl Entry {
    fn size(&self, key: &Key) -> u64 {
        key.record_size(&self.record.value) + self.record.attached_bytes
    }
}

/// The records of one kind. `insert` and `remove` keep the indexes and the sums up to date.
#[derive(Default)]
struct Records {
    entries: BTreeMap<Key, Entry>,
    by_expiry: BTreeSet<(Instant, Key)>,
    by_lease_end: BTreeSet<(Instant, Key)>,
    owner_bytes: HashMap<String, u64>,
    total_bytes: u64,
    last_version: i64,
}

impl Records {
    fn get(&self, key: &Key, now: Instant) -> Option<Record> {
        let entry = self.entries.get(key)?;
        let mut record = entry.record.clone();
        if let Some(lease) = &mut record.lease {
            lease.lapsed = entry.lease_end <= Some(now);
        }
        Some(record)
    }

    fn put(&mut self, key: &Key, expected: Option<Version>, write: Write, now: Instant) -> Put {
        let mut leases = Usage::default();
        if write.needs_lease_count() {
            let latest_first = self.by_lease_end.iter().rev();
            let running = latest_first.take_while(|(end, _)| *end > now);
            for (_, other) in running.filter(|(_, other)| self.entries[other].is_counted) {
                leases.owner += u64::from(other.owner == key.owner);
                leases.total += 1;
            }
        }
        let bytes = Usage {
            owner: self.owner_bytes.get(&key.owner).copied().unwrap_or(0),
            total: self.total_bytes,
        };
        let old = self.get(key, now);
        let usage = match write.check(key, expected, old.as_ref(), leases, bytes) {
            Ok(usage) => usage,
            Err(refusal) => return refusal,
        };

        self.last_version += 1;
        let version = Version(self.last_version);
        let attached_bytes = write.attached_bytes(old.as_ref());
        let replaced = self.remove(key);
        let (lease, lease_end) = match write.lease {
            LeaseChange::End => (None, None),
            LeaseChange::Keep => (
                old.and_then(|old| old.lease),
                replaced.as_ref().and_then(|old| old.lease_end),
            ),
            LeaseChange::Take(duration) => {
                let lease = Lease {
                    holder: version,
                    lapsed: false,
                    note: Vec::new(),
                };
                (Some(lease), Some(now + duration.min(MAX_DURATION)))
            }
        };
        let kept = replaced.filter(|_| write.keeps_attachments);
        let mut attachments = kept.map(|old| old.attachments).unwrap_or_default();
        attachments.extend(write.attachments);
        let record = Record {
            value: write.value,
            version,
            attached_bytes,
            lease,
        };
        let entry = Entry {
            record,
            attachments,
            expires: now + write.ttl.min(MAX_DURATION),
            lease_end,
            is_counted: write.is_counted,
        };
        self.insert(key, entry);
        Put::Stored(version, usage)
    }

    fn renew(&mut self, renewal: &Renewal, end: Instant) -> Option<Version> {
        let entry = self.entries.get_mut(&renewal.key)?;
        let lease = entry.record.lease.as_mut();
        let lease = lease.filter(|lease| lease.holder == renewal.holder)?;
        lease.note.clone_from(&renewal.note);
        let old_end = entry.lease_end.replace(end)?;
        self.by_lease_end.remove(&(old_end, renewal.key.clone()));
        self.by_lease_end.insert((end, renewal.key.clone()));
        Some(entry.record.version)
    }

    fn sweep(&mut self, now: Instant) {
        while let Some((_, key)) = self.by_expiry.first().filter(|(end, _)| *end <= now) {
            self.remove(&key.clone());
        }
    }

    fn insert(&mut self, key: &Key, entry: Entry) {
        self.by_expiry.insert((entry.expires, key.clone()));
        if let Some(end) = entry.lease_end {
            self.by_lease_end.insert((end, key.clone()));
        }
        let size = entry.size(key);
        *self.owner_bytes.entry(key.owner.clone()).or_default() += size;
        self.total_bytes += size;
        self.entries.insert(key.clone(), entry);
    }

    fn remove(&mut self, key: &Key) -> Option<Entry> {
        let entry = self.entries.remove(key)?;
        self.by_expiry.remove(&(entry.expires, key.clone()));
        if let Some(end) = entry.lease_end {
            self.by_lease_end.remove(&(end, key.clone()));
        }
        let size = entry.size(key);
        self.total_bytes -= size;
        match self.owner_bytes.get_mut(&key.owner) {
            Some(bytes) if *bytes > size => *bytes -= size,
            _ => drop(self.owner_bytes.remove(&key.owner)),
        }
        Some(entry)
    }
}
