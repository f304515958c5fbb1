//! A whole store, written on `toolrack` alone. It keeps its records in one map, which it searches
//! where a real store would have an index. Its clones stand for replicas.

use std::{
    collections::HashMap,
    pin::Pin,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use toolrack::store::{
    Event, Key, Lease, LeaseChange, Leases, MAX_DURATION, MAX_LAPSED, Put, Record, Renewal, Store,
    StoreFuture, Subscription, Subscriptions, Usage, Version, Write,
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
    record: Record,
    attachments: Vec<Vec<u8>>,
    expires: Instant,
    lease_end: Option<Instant>,
    is_counted: bool,
}

impl Row {
    fn record(&self, now: Instant) -> Record {
        let mut record = self.record.clone();
        if let Some(lease) = &mut record.lease {
            lease.lapsed = self.lease_end <= Some(now);
        }
        record
    }
}

impl Table {
    fn put(&mut self, key: &Key, expected: Option<Version>, write: Write, now: Instant) -> Put {
        let mut leases = Usage::default();
        let mut bytes = Usage::default();
        for (other, row) in self.rows.iter().filter(|(other, _)| other.kind == key.kind) {
            let running = u64::from(row.is_counted && row.lease_end > Some(now));
            let size = other.record_size(&row.record.value) + row.record.attached_bytes;
            leases.total += running;
            bytes.total += size;
            if other.owner == key.owner {
                leases.owner += running;
                bytes.owner += size;
            }
        }
        let old = self.rows.get(key).map(|row| row.record(now));
        let usage = match write.check(key, expected, old.as_ref(), leases, bytes) {
            Ok(usage) => usage,
            Err(refusal) => return refusal,
        };

        self.last_version += 1;
        let version = Version(self.last_version);
        let replaced = self.rows.remove(key);
        let (lease, lease_end) = match (write.lease, &replaced) {
            (LeaseChange::Keep, Some(old)) => (old.record.lease.clone(), old.lease_end),
            (LeaseChange::Take(duration), _) => {
                let lease = Lease {
                    holder: version,
                    lapsed: false,
                    note: Vec::new(),
                };
                (Some(lease), Some(now + duration.min(MAX_DURATION)))
            }
            _ => (None, None),
        };
        let kept = replaced.filter(|_| write.keeps_attachments);
        let kept = kept.into_iter().flat_map(|old| old.attachments);
        let row = Row {
            attachments: kept
                .chain(write.attachments.iter().map(|it| it.to_vec()))
                .collect(),
            expires: now + write.ttl.min(MAX_DURATION),
            lease_end,
            is_counted: write.is_counted,
            record: Record {
                attached_bytes: write.attached_bytes(old.as_ref()),
                value: write.value,
                version,
                lease,
            },
        };
        self.rows.insert(key.clone(), row);
        Put::Stored(version, usage)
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

    fn attachments<'a>(
        &'a self,
        key: &'a Key,
        version: Version,
    ) -> StoreFuture<'a, Option<Vec<Vec<u8>>>> {
        self.transaction(move |table, _| {
            let row = table
                .rows
                .get(key)
                .filter(|row| row.record.version == version)?;
            Some(row.attachments.clone()).filter(|all| !all.is_empty())
        })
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
            table
                .rows
                .retain(|other, row| other != key || row.record.version != expected);
            !table.rows.contains_key(key)
        })
    }

    fn renew<'a>(
        &'a self,
        leases: &'a [Renewal],
        duration: Duration,
    ) -> StoreFuture<'a, Vec<Option<Version>>> {
        self.transaction(move |table, now| {
            let renew = |renewal: &Renewal| {
                let row = table.rows.get_mut(&renewal.key)?;
                let lease = row
                    .record
                    .lease
                    .as_mut()
                    .filter(|it| it.holder == renewal.holder)?;
                lease.note.clone_from(&renewal.note);
                row.lease_end = Some(now + duration.min(MAX_DURATION));
                Some(row.record.version)
            };
            leases.iter().map(renew).collect()
        })
    }

    fn leases(&self, kind: &'static str) -> StoreFuture<'_, Leases> {
        self.transaction(move |table, now| {
            let mut leased: Vec<_> = table.rows.iter().collect();
            leased.retain(|(key, row)| key.kind == kind && row.lease_end.is_some());
            leased.sort_by_key(|(_, row)| std::cmp::Reverse(row.lease_end));
            let running = leased.partition_point(|(_, row)| row.lease_end > Some(now));
            let lapsed = leased[running..].iter().take(MAX_LAPSED);
            Leases {
                lapsed: lapsed
                    .map(|&(key, row)| (key.clone(), row.record(now)))
                    .collect(),
                any_running: running > 0,
            }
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
