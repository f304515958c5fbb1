//! The store of one process.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures_util::future::BoxFuture;

use super::{
    hub::Hub,
    interface::{Event, Pending, Store, Subscription},
    record::{Key, Lease, LeaseChange, Put, Record, Usage, Version, Write, capped},
};
use crate::platform::Instant;

/// A store in this process's memory.
#[derive(Default)]
pub struct MemoryStore {
    kinds: Mutex<HashMap<&'static str, Records>>,
    hub: Arc<Hub>,
}

impl MemoryStore {
    /// Runs `work` on the records of one kind, once all that have expired are gone.
    fn with<'a, T>(
        &'a self,
        kind: &'static str,
        work: impl FnOnce(&mut Records, Instant) -> T + Send + 'a,
    ) -> Pending<'a, T> {
        Box::pin(async move {
            let mut kinds = self.kinds.lock().unwrap_or_else(PoisonError::into_inner);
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

    fn get<'a>(&'a self, key: &'a Key) -> Pending<'a, Option<Record>> {
        self.with(key.kind, |records, now| records.get(key, now))
    }

    fn put<'a>(
        &'a self,
        key: &'a Key,
        expected: Option<Version>,
        write: Write,
    ) -> Pending<'a, Put> {
        self.with(key.kind, move |records, now| {
            records.put(key, expected, write, now)
        })
    }

    fn delete<'a>(&'a self, key: &'a Key, expected: Version) -> Pending<'a, bool> {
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
    ) -> Pending<'a, Option<Version>> {
        self.with(key.kind, move |records, now| {
            let entry = records.entries.get(key)?;
            let version = entry.version;
            entry.lease.filter(|(current, _)| *current == holder)?;
            records.lease(key, version, holder, now + capped(lease));
            Some(version)
        })
    }

    fn claim(&self, kind: &'static str, lease: Duration) -> Pending<'_, Option<(Key, Record)>> {
        self.with(kind, move |records, now| {
            let oldest = records.by_lease_end.first();
            let (_, key) = oldest.filter(|(end, _)| *end <= now)?.clone();
            let version = records.next_version();
            records.lease(&key, version, version, now + capped(lease));
            records.get(&key, now).map(|record| (key, record))
        })
    }

    fn publish<'a>(&'a self, topic: &'a str, message: &'a [u8]) -> Pending<'a, bool> {
        let event = Event::Message(message.into());
        Box::pin(async move { Ok(self.hub.send(topic.as_bytes(), event).await) })
    }

    fn subscribe<'a>(&'a self, topic: &'a str) -> BoxFuture<'a, Subscription> {
        Box::pin(async move { self.hub.subscribe(topic.into()) })
    }
}

struct Entry {
    value: Vec<u8>,
    version: Version,
    expires: Instant,
    /// The holder, and the end.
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

/// The records of one kind. Only `insert` and `remove` change them, and keep the rest in step.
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
        let old_size = old.map_or(0, |old| key.size_with(&old.value));
        let old_lease = old.and_then(|old| old.lease);
        let limits = write.limits_over(key, old_size, old.and_then(|old| old.lease_at(now)));

        let size = key.size_with(&write.value);
        let bytes = Usage {
            owner: self.owner_bytes.get(&key.owner).unwrap_or(&0) + size - old_size,
            total: self.total_bytes + size - old_size,
        };
        let mut leases = Usage { owner: 1, total: 1 };
        if limits.bounds_leases() {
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
            expires: now + capped(write.ttl),
            lease: match write.lease {
                LeaseChange::End => None,
                LeaseChange::Keep => old_lease,
                LeaseChange::Take(lease) => Some((version, now + capped(lease))),
            },
        };
        self.remove(key);
        self.insert(key, entry);
        Put::Stored(version)
    }

    fn lease(&mut self, key: &Key, version: Version, holder: Version, end: Instant) {
        if let Some(mut entry) = self.remove(key) {
            (entry.version, entry.lease) = (version, Some((holder, end)));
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
        let size = key.size_with(&entry.value);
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
        let size = key.size_with(&entry.value);
        self.total_bytes -= size;
        match self.owner_bytes.get_mut(&key.owner) {
            Some(bytes) if *bytes > size => *bytes -= size,
            _ => drop(self.owner_bytes.remove(&key.owner)),
        }
        Some(entry)
    }
}
