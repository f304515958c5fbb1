//! One replica's link to a store that several share. It can be slow, cut or stalled, and lose replies.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::time::{Instant, sleep, sleep_until};
use toolrack::store::{
    Key, Leases, MemoryStore, Put, Record, Renewal, Store, StoreError, StoreErrorKind, StoreFuture,
    Subscription, Version, Write,
};

const TIMEOUT: Duration = Duration::from_secs(3);

pub struct Link {
    store: Arc<MemoryStore>,
    faults: Mutex<Faults>,
}

#[derive(Default)]
pub struct Faults {
    pub round_trip: Duration,
    /// Until then, every operation fails with this kind of error.
    pub cut: Option<(Instant, StoreErrorKind)>,
    /// Until then no reply arrives, as for a process that is stopped.
    pub stalled_until: Option<Instant>,
    /// The next writes are made after these delays, and get no reply.
    pub unanswered_writes: VecDeque<Duration>,
    /// Every `put` fails in doubt, as on a database whose disk is full.
    pub is_read_only: bool,
    /// So many of the next renewals find their records locked, and renew none.
    pub locked_renewals: usize,
    /// A renewal that fails is reported as made, so that nothing stops a holder that is cut off.
    pub pretends_to_renew: bool,
    /// A write is made whatever the record's version.
    pub ignores_versions: bool,
    /// The name of each operation so far.
    pub log: Vec<&'static str>,
}

impl Link {
    pub fn to(store: &Arc<MemoryStore>) -> Arc<Self> {
        Arc::new(Self {
            store: store.clone(),
            faults: Mutex::default(),
        })
    }

    pub fn faults(&self) -> MutexGuard<'_, Faults> {
        self.faults.lock().unwrap()
    }

    pub fn cut(&self, secs: u64, kind: StoreErrorKind) {
        self.faults().cut = Some((Instant::now() + Duration::from_secs(secs), kind));
    }

    async fn send<T: Send + 'static>(
        &self,
        name: &'static str,
        operation: impl Future<Output = Result<T, StoreError>> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (round_trip, cut, unanswered) = {
            let mut faults = self.faults();
            faults.log.push(name);
            let cut = faults.cut.filter(|(until, _)| Instant::now() < *until);
            let writes = cut.is_none() && matches!(name, "put" | "delete");
            let unanswered = faults.unanswered_writes.pop_front_if(|_| writes);
            (faults.round_trip, cut, unanswered)
        };
        if let Some(delay) = unanswered {
            tokio::spawn(async move {
                sleep(delay).await;
                drop(operation.await);
            });
            sleep(TIMEOUT).await;
            return Err(StoreError::new("no reply"));
        }
        if let Some((_, kind)) = cut {
            sleep(TIMEOUT).await;
            return Err(StoreError::new("cut off").with_kind(kind));
        }
        let result = operation.await;
        let stalled_until = self.faults().stalled_until;
        sleep_until((Instant::now() + round_trip).max(stalled_until.unwrap_or_else(Instant::now)))
            .await;
        result
    }
}

impl Store for Link {
    fn is_shared(&self) -> bool {
        true
    }

    fn get<'a>(&'a self, key: &'a Key) -> StoreFuture<'a, Option<Record>> {
        let (store, key) = (self.store.clone(), key.clone());
        Box::pin(self.send("get", async move { store.get(&key).await }))
    }

    fn attachments<'a>(
        &'a self,
        key: &'a Key,
        version: Version,
    ) -> StoreFuture<'a, Option<Vec<Vec<u8>>>> {
        let (store, key) = (self.store.clone(), key.clone());
        let read = async move { store.attachments(&key, version).await };
        Box::pin(self.send("attachments", read))
    }

    fn put<'a>(
        &'a self,
        key: &'a Key,
        mut expected: Option<Version>,
        write: Write,
    ) -> StoreFuture<'a, Put> {
        let (store, key) = (self.store.clone(), key.clone());
        let ignores_versions = self.faults().ignores_versions;
        let is_read_only = self.faults().is_read_only;
        Box::pin(self.send("put", async move {
            if is_read_only {
                return Err(StoreError::new("read-only"));
            }
            if ignores_versions {
                expected = store.get(&key).await?.map(|record| record.version);
            }
            store.put(&key, expected, write).await
        }))
    }

    fn delete<'a>(&'a self, key: &'a Key, expected: Version) -> StoreFuture<'a, bool> {
        let (store, key) = (self.store.clone(), key.clone());
        Box::pin(self.send("delete", async move { store.delete(&key, expected).await }))
    }

    fn renew<'a>(
        &'a self,
        leases: &'a [Renewal],
        duration: Duration,
    ) -> StoreFuture<'a, Vec<Option<Version>>> {
        let locked_renewals = self.faults().locked_renewals;
        if locked_renewals > 0 {
            self.faults().locked_renewals -= 1;
            return Box::pin(async move { Ok(vec![None; leases.len()]) });
        }
        let (store, own) = (self.store.clone(), leases.to_vec());
        let renewed = self.send("renew", async move { store.renew(&own, duration).await });
        Box::pin(async move {
            match renewed.await {
                Err(_) if self.faults().pretends_to_renew => {
                    Ok(leases.iter().map(|lease| Some(lease.holder)).collect())
                }
                renewed => renewed,
            }
        })
    }

    fn leases(&self, kind: &'static str) -> StoreFuture<'_, Leases> {
        let store = self.store.clone();
        Box::pin(self.send("leases", async move { store.leases(kind).await }))
    }

    fn publish<'a>(&'a self, topic: &'a str, message: &'a [u8]) -> StoreFuture<'a, bool> {
        self.store.publish(topic, message)
    }

    fn subscribe<'a>(&'a self, topic: &'a str) -> BoxFuture<'a, Subscription> {
        self.faults().log.push("subscribe");
        self.store.subscribe(topic)
    }
}
