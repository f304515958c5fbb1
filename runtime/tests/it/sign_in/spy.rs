//! A store that remembers what it was asked, and that can fail.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use futures_util::future::BoxFuture;
use toolrack::store::{
    Key, Leases, MemoryStore, Put, Record, Renewal, Store, StoreError, StoreFuture, Subscription,
    Version, Write,
};

#[derive(Default)]
pub struct Spy {
    pub inner: MemoryStore,
    /// The last value that was written at each of sign-in's keys.
    pub written: Mutex<BTreeMap<Key, Vec<u8>>>,
    /// How many reads and writes there were of those.
    pub operations: AtomicUsize,
    pub is_down: AtomicBool,
    /// Each write is made, and then fails in doubt.
    pub loses_replies: AtomicBool,
    /// Operations wait while a test holds this for writing.
    pub gate: tokio::sync::RwLock<()>,
}

impl Spy {
    /// The wait lets racing requests interleave.
    async fn travel(&self, key: &Key) -> Result<(), StoreError> {
        self.operations
            .fetch_add(key.kind.starts_with("sign_in").into(), SeqCst);
        drop(self.gate.read().await);
        tokio::time::sleep(Duration::from_millis(1)).await;
        if self.is_down.load(SeqCst) {
            return Err(StoreError::new("it is down"));
        }
        Ok(())
    }
}

impl Store for Spy {
    fn log(&self) -> Option<&dyn toolrack::store::Log> {
        self.inner.log()
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn get<'a>(&'a self, key: &'a Key) -> StoreFuture<'a, Option<Record>> {
        Box::pin(async move {
            self.travel(key).await?;
            self.inner.get(key).await
        })
    }

    fn put<'a>(
        &'a self,
        key: &'a Key,
        expected: Option<Version>,
        write: Write,
    ) -> StoreFuture<'a, Put> {
        Box::pin(async move {
            self.travel(key).await?;
            let value = write.value.clone();
            let put = self.inner.put(key, expected, write).await?;
            if matches!(put, Put::Stored(..)) && key.kind.starts_with("sign_in") {
                self.written.lock().unwrap().insert(key.clone(), value);
                if self.loses_replies.load(SeqCst) {
                    return Err(StoreError::new("the reply was lost"));
                }
            }
            Ok(put)
        })
    }

    fn attachments<'a>(
        &'a self,
        key: &'a Key,
        version: Version,
    ) -> StoreFuture<'a, Option<Vec<Vec<u8>>>> {
        self.inner.attachments(key, version)
    }

    fn delete<'a>(&'a self, key: &'a Key, expected: Version) -> StoreFuture<'a, bool> {
        self.inner.delete(key, expected)
    }

    fn renew<'a>(
        &'a self,
        leases: &'a [Renewal],
        duration: Duration,
    ) -> StoreFuture<'a, Vec<Option<Version>>> {
        self.inner.renew(leases, duration)
    }

    fn leases(&self, kind: &'static str) -> StoreFuture<'_, Leases> {
        self.inner.leases(kind)
    }

    fn publish<'a>(&'a self, topic: &'a str, message: &'a [u8]) -> StoreFuture<'a, bool> {
        self.inner.publish(topic, message)
    }

    fn subscribe<'a>(&'a self, topic: &'a str) -> BoxFuture<'a, Subscription> {
        self.inner.subscribe(topic)
    }
}
