//! A whole store, written on `toolrack` alone. It keeps its records in one map, which it searches
//! where a real store would have an index. Its clones stand for replicas.

use std::{
    collections::HashMap,
    pin::Pin,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use toolrack::store::{
    Event, Key, Lease, LeaseChange, MAX_DURATION, Put, Record, Store, StoreFuture, Subscription,
    Subscriptions, Usage, Version, Write,
};

#[derive(Clone, Default)]
pub struct MapStore {
    table: Arc<Mutex<Table>>,
    subscriptions: Subscriptions,
}

#[derive(Default)]
struct Table {
    rows: HashMap<Key, Row>,
    last_version: i64,
}

struct Row {
    value: Vec<u8>,
    version: Version,
    expires: Instant,
    /// Who holds the lease, and when it lapses.
    lease: Option<(Version, Instant)>,
}

impl Row {
    fn record(&self, now: Instant) -> Record {
        Record {
            value: self.value.clone(),
            version: self.version,
            lease: self.lease.map(|(holder, end)| Lease {
                holder,
                lapsed: end <= now,
            }),
        }
    }
}

impl Table {
    fn next_version(&mut self) -> Version {
        self.last_version += 1;
        Version(self.last_version)
    }

    fn put(&mut self, key: &Key, expected: Option<Version>, write: Write, now: Instant) -> Put {
        let old = self.rows.get(key).map(|row| row.record(now));
        if old.as_ref().map(|old| old.version) != expected {
            return Put::Conflict(old);
        }
        let old_size = old.as_ref().map_or(0, |old| key.record_size(&old.value));
        let limits = write.applicable_limits(key, old_size, old.and_then(|old| old.lease));
        let version = self.next_version();
        let row = Row {
            value: write.value,
            version,
            expires: now + write.ttl.min(MAX_DURATION),
            lease: match write.lease {
                LeaseChange::End => None,
                LeaseChange::Keep => self.rows.get(key).and_then(|old| old.lease),
                LeaseChange::Take(lease) => Some((version, now + lease.min(MAX_DURATION))),
            },
        };

        let mut leases = Usage::default();
        let mut bytes = Usage::default();
        let others = self
            .rows
            .iter()
            .filter(|(other, _)| other.kind == key.kind && *other != key);
        for (other, row) in others.chain([(key, &row)]) {
            let running = u64::from(row.lease.is_some_and(|(_, end)| end > now));
            let size = other.record_size(&row.value);
            leases.total += running;
            bytes.total += size;
            if other.owner == key.owner {
                leases.owner += running;
                bytes.owner += size;
            }
        }
        if let Some(limit) = limits.exceeded_by(leases, bytes) {
            return Put::Full(limit);
        }
        self.rows.insert(key.clone(), row);
        Put::Stored(version)
    }
}

impl MapStore {
    /// Runs `work` atomically, on the records that have not expired.
    fn transaction<'a, T>(
        &'a self,
        work: impl FnOnce(&mut Table, Instant) -> T + Send + 'a,
    ) -> StoreFuture<'a, T> {
        Box::pin(async move {
            let mut table = self.table.lock().unwrap();
            let now = Instant::now();
            table.rows.retain(|_, row| row.expires > now);
            Ok(work(&mut table, now))
        })
    }
}

impl Store for MapStore {
    fn is_shared(&self) -> bool {
        true
    }

    fn get<'a>(&'a self, key: &'a Key) -> StoreFuture<'a, Option<Record>> {
        self.transaction(|table, now| table.rows.get(key).map(|row| row.record(now)))
    }

    fn put<'a>(
        &'a self,
        key: &'a Key,
        expected: Option<Version>,
        write: Write,
    ) -> StoreFuture<'a, Put> {
        self.transaction(move |table, now| table.put(key, expected, write, now))
    }

    fn delete<'a>(&'a self, key: &'a Key, expected: Version) -> StoreFuture<'a, bool> {
        self.transaction(move |table, _| {
            let is_current = table
                .rows
                .get(key)
                .is_some_and(|row| row.version == expected);
            is_current && table.rows.remove(key).is_some()
        })
    }

    fn renew<'a>(
        &'a self,
        key: &'a Key,
        holder: Version,
        lease: Duration,
    ) -> StoreFuture<'a, Option<Version>> {
        self.transaction(move |table, now| {
            let row = table.rows.get_mut(key)?;
            row.lease.filter(|(current, _)| *current == holder)?;
            row.lease = Some((holder, now + lease.min(MAX_DURATION)));
            Some(row.version)
        })
    }

    fn claim(&self, kind: &'static str, lease: Duration) -> StoreFuture<'_, Option<(Key, Record)>> {
        self.transaction(move |table, now| {
            let version = table.next_version();
            let (key, row) = table
                .rows
                .iter_mut()
                .filter(|(key, row)| {
                    key.kind == kind && row.lease.is_some_and(|(_, end)| end <= now)
                })
                .min_by_key(|(_, row)| row.lease.map(|(_, end)| end))?;
            row.version = version;
            row.lease = Some((version, now + lease.min(MAX_DURATION)));
            Some((key.clone(), row.record(now)))
        })
    }

    fn publish<'a>(&'a self, topic: &'a str, message: &'a [u8]) -> StoreFuture<'a, bool> {
        let event = Event::Message(message.into());
        Box::pin(async move { Ok(self.subscriptions.send(topic.as_bytes(), event).await) })
    }

    fn subscribe<'a>(
        &'a self,
        topic: &'a str,
    ) -> Pin<Box<dyn Future<Output = Subscription> + Send + 'a>> {
        Box::pin(async move { self.subscriptions.subscribe(topic.as_bytes()) })
    }
}

#[toolrack::tokio::test]
async fn passes_the_suite() {
    toolrack::store::suite::run(async || {
        let store = MapStore::default();
        move || store.clone()
    })
    .await;
}
