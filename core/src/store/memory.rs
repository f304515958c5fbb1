//! The store of one process.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Mutex,
    time::Duration,
};

use futures_util::future::BoxFuture;

use super::{
    interface::{Event, Store, StoreFuture, Subscription},
    record::{Key, Lease, LeaseChange, MAX_DURATION, Put, Record, Usage, Version, Write},
    subscriptions::Subscriptions,
};
use crate::{platform::Instant, util::lock};

/// A store in this process's memory.
#[derive(Default)]
pub struct MemoryStore {
    kinds: Mutex<HashMap<&'static str, Records>>,
    subscriptions: Subscriptions,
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
            let found = records.entries.get(key).map(|entry| entry.version);
            found == Some(expected) && records.remove(key).is_some()
        })
    }

    fn renew<'a>(
        &'a self,
        key: &'a Key,
        holder: Version,
        lease: Duration,
    ) -> StoreFuture<'a, Option<Version>> {
        self.with(key.kind, move |records, now| {
            let entry = records.entries.get(key)?;
            let version = entry.version;
            entry.lease.filter(|(current, _)| *current == holder)?;
            records.set_lease(key, version, holder, now + lease.min(MAX_DURATION));
            Some(version)
        })
    }

    fn claim(&self, kind: &'static str, lease: Duration) -> StoreFuture<'_, Option<(Key, Record)>> {
        self.with(kind, move |records, now| {
            let oldest = records.by_lease_end.first();
            let (_, key) = oldest.filter(|(end, _)| *end <= now)?.clone();
            let version = records.next_version();
            records.set_lease(&key, version, version, now + lease.min(MAX_DURATION));
            records.get(&key, now).map(|record| (key, record))
        })
    }

    fn publish<'a>(&'a self, topic: &'a str, message: &'a [u8]) -> StoreFuture<'a, bool> {
        let event = Event::Message(message.into());
        Box::pin(async move { Ok(self.subscriptions.send(topic.as_bytes(), event).await) })
    }

    fn subscribe<'a>(&'a self, topic: &'a str) -> BoxFuture<'a, Subscription> {
        Box::pin(async move { self.subscriptions.subscribe(topic.as_bytes()) })
    }
}

struct Entry {
    value: Vec<u8>,
    version: Version,
    expires: Instant,
    /// Who holds the lease, and when it lapses.
    lease: Option<(Version, Instant)>,
}

impl Entry {
    fn lease_at(&self, now: Instant) -> Option<Lease> {
        self.lease.map(|(holder, end)| Lease {
            holder,
            lapsed: end <= now,
        })
    }
}

/// The records of one kind. Only `insert` and `remove` change `entries`, and they keep the
/// indexes and the sums up to date.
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
        self.entries.get(key).map(|entry| Record {
            value: entry.value.clone(),
            version: entry.version,
            lease: entry.lease_at(now),
        })
    }

    fn put(&mut self, key: &Key, expected: Option<Version>, write: Write, now: Instant) -> Put {
        let old = self.entries.get(key);
        if old.map(|old| old.version) != expected {
            return Put::Conflict(self.get(key, now));
        }
        let old_size = old.map_or(0, |old| key.record_size(&old.value));
        let old_lease = old.and_then(|old| old.lease);
        let limits = write.applicable_limits(key, old_size, old.and_then(|old| old.lease_at(now)));

        let size = key.record_size(&write.value);
        let bytes = Usage {
            owner: self.owner_bytes.get(&key.owner).unwrap_or(&0) + size - old_size,
            total: self.total_bytes + size - old_size,
        };
        let mut leases = Usage { owner: 1, total: 1 };
        if limits.has_lease_limit() {
            let latest_first = self.by_lease_end.iter().rev();
            for (_, other) in latest_first.take_while(|(end, _)| *end > now) {
                leases.owner += u64::from(other.owner == key.owner);
                leases.total += 1;
            }
        }
        if let Some(limit) = limits.exceeded_by(leases, bytes) {
            return Put::Full(limit);
        }

        let version = self.next_version();
        let entry = Entry {
            value: write.value,
            version,
            expires: now + write.ttl.min(MAX_DURATION),
            lease: match write.lease {
                LeaseChange::End => None,
                LeaseChange::Keep => old_lease,
                LeaseChange::Take(lease) => Some((version, now + lease.min(MAX_DURATION))),
            },
        };
        self.remove(key);
        self.insert(key, entry);
        Put::Stored(version)
    }

    fn set_lease(&mut self, key: &Key, version: Version, holder: Version, end: Instant) {
        if let Some(mut entry) = self.remove(key) {
            entry.version = version;
            entry.lease = Some((holder, end));
            self.insert(key, entry);
        }
    }

    fn sweep(&mut self, now: Instant) {
        while let Some((_, key)) = self.by_expiry.first().filter(|(end, _)| *end <= now) {
            self.remove(&key.clone());
        }
    }

    fn next_version(&mut self) -> Version {
        self.last_version += 1;
        Version(self.last_version)
    }

    fn insert(&mut self, key: &Key, entry: Entry) {
        self.by_expiry.insert((entry.expires, key.clone()));
        if let Some((_, end)) = entry.lease {
            self.by_lease_end.insert((end, key.clone()));
        }
        let size = key.record_size(&entry.value);
        *self.owner_bytes.entry(key.owner.clone()).or_default() += size;
        self.total_bytes += size;
        self.entries.insert(key.clone(), entry);
    }

    fn remove(&mut self, key: &Key) -> Option<Entry> {
        let entry = self.entries.remove(key)?;
        self.by_expiry.remove(&(entry.expires, key.clone()));
        if let Some((_, end)) = entry.lease {
            self.by_lease_end.remove(&(end, key.clone()));
        }
        let size = key.record_size(&entry.value);
        self.total_bytes -= size;
        match self.owner_bytes.get_mut(&key.owner) {
            Some(bytes) if *bytes > size => *bytes -= size,
            _ => drop(self.owner_bytes.remove(&key.owner)),
        }
        Some(entry)
    }
}
