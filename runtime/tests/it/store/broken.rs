//! The suite fails a store that breaks a promise, and names the test that shows it.

use std::time::Duration;

use futures_util::future::BoxFuture;
use toolrack::store::{
    Key, Leases, Limits, MemoryStore, Put, Record, Renewal, Store, StoreFuture, Subscription,
    Version, Write, suite,
};

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    IgnoresVersions,
    IgnoresLimits,
    NeverExpires,
    AlwaysHasSubscribers,
}

struct Broken(MemoryStore, Fault);

impl Store for Broken {
    fn is_shared(&self) -> bool {
        false
    }

    fn get<'a>(&'a self, key: &'a Key) -> StoreFuture<'a, Option<Record>> {
        self.0.get(key)
    }

    fn attachments<'a>(
        &'a self,
        key: &'a Key,
        version: Version,
    ) -> StoreFuture<'a, Option<Vec<Vec<u8>>>> {
        self.0.attachments(key, version)
    }

    fn put<'a>(
        &'a self,
        key: &'a Key,
        mut expected: Option<Version>,
        mut write: Write,
    ) -> StoreFuture<'a, Put> {
        Box::pin(async move {
            match self.1 {
                Fault::IgnoresVersions => expected = self.get(key).await?.map(|old| old.version),
                Fault::IgnoresLimits => write.limits = Limits::NONE,
                Fault::NeverExpires => write.ttl = Duration::MAX,
                Fault::AlwaysHasSubscribers => {}
            }
            self.0.put(key, expected, write).await
        })
    }

    fn delete<'a>(&'a self, key: &'a Key, expected: Version) -> StoreFuture<'a, bool> {
        self.0.delete(key, expected)
    }

    fn renew<'a>(
        &'a self,
        leases: &'a [Renewal],
        duration: Duration,
    ) -> StoreFuture<'a, Vec<Option<Version>>> {
        self.0.renew(leases, duration)
    }

    fn leases(&self, kind: &'static str) -> StoreFuture<'_, Leases> {
        self.0.leases(kind)
    }

    fn publish<'a>(&'a self, topic: &'a str, message: &'a [u8]) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            Ok(self.0.publish(topic, message).await? || self.1 == Fault::AlwaysHasSubscribers)
        })
    }

    fn subscribe<'a>(&'a self, topic: &'a str) -> BoxFuture<'a, Subscription> {
        self.0.subscribe(topic)
    }
}

async fn run_with(fault: Fault) {
    suite::run(async || move || Broken(MemoryStore::default(), fault)).await;
}

#[tokio::test]
#[should_panic = "the store failed: a_write_needs_the_current_version"]
async fn a_store_that_ignores_versions_fails() {
    run_with(Fault::IgnoresVersions).await;
}

#[tokio::test]
#[should_panic = "the store failed: leases_are_bounded_and_never_leak, bytes_are_bounded"]
async fn a_store_that_ignores_limits_fails() {
    run_with(Fault::IgnoresLimits).await;
}

#[tokio::test]
#[should_panic = "the store failed: an_expired_record_does_not_exist"]
async fn a_store_whose_records_never_expire_fails() {
    run_with(Fault::NeverExpires).await;
}

#[tokio::test]
#[should_panic = "the store failed: a_publisher_learns_whether_anyone_listens"]
async fn a_store_that_always_reports_a_subscriber_fails() {
    run_with(Fault::AlwaysHasSubscribers).await;
}
