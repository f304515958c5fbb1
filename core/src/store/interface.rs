//! What every store promises.

use std::{sync::Arc, time::Duration};

use futures_util::{future::BoxFuture, stream::BoxStream};

use super::{
    error::StoreFuture,
    log::Log,
    record::{Key, Leases, Put, Record, Renewal, Version, Write},
};

/// The records and messages of one server name. Stores of other names see none of them, even in
/// the same database.
///
/// **This trait is unstable:** a minor release may add or change methods. The test suite in
/// `toolrack::store::suite` checks an implementation against what is promised here.
///
/// - Each operation on a record is atomic, and once it has returned, every process sees its effect.
///   In a database, it is also on disk.
/// - Times are measured on the database's clock, in whole milliseconds.
/// - An expired record does not exist: no method returns it, and it counts toward no limit.
/// - A store connects at its first use, which must be inside a Tokio runtime. While it is down,
///   operations fail within about three seconds, and they work again once it is back.
/// - A store that has too much to do fails the excess as [busy](super::StoreErrorKind::Busy), and does not let
///   one owner's operations hold up another's.
/// - After an error that leaves it in doubt, or if its future is dropped, a change may or may not
///   have been made. Read the record to learn which.
pub trait Store: Send + Sync {
    /// Whether other processes can use the same records and topics.
    fn is_shared(&self) -> bool;

    /// The record at `key`.
    fn get<'a>(&'a self, key: &'a Key) -> StoreFuture<'a, Option<Record>>;

    /// The attachments of the record at `key`, in the order of their writes, or `None` if it has
    /// none or `version` is no longer its version.
    fn attachments<'a>(
        &'a self,
        key: &'a Key,
        version: Version,
    ) -> StoreFuture<'a, Option<Vec<Vec<u8>>>>;

    /// Writes the record at `key` if its version is `expected`, where `None` means that there must
    /// be no record. So of several writers who expect the same, at most one is [`Put::Stored`].
    ///
    /// Only the version guards a record: a lease keeps out only those who
    /// [yield](Write::yields_to_lease) to it. A holder that meets a [`Put::Conflict`] must check
    /// that the lease is still its own before it tries again.
    fn put<'a>(
        &'a self,
        key: &'a Key,
        expected: Option<Version>,
        write: Write,
    ) -> StoreFuture<'a, Put>;

    /// Erases the record at `key` if its version is `expected`, and says whether it is gone. That is
    /// so too if there was none.
    fn delete<'a>(&'a self, key: &'a Key, expected: Version) -> StoreFuture<'a, bool>;

    /// Makes each lease last for `duration` from now, even if it had lapsed. It waits behind no
    /// other work of the store.
    ///
    /// Returns each record's version, which shows whether anyone has written it meanwhile. `None`
    /// means that the lease was not renewed: it is lost, or its record was being written just then.
    /// Renewing changes neither the version nor the time at which the record expires.
    fn renew<'a>(
        &'a self,
        leases: &'a [Renewal],
        duration: Duration,
    ) -> StoreFuture<'a, Vec<Option<Version>>>;

    /// The leases on records of this kind, of any owner. Records without a lease add nothing to the
    /// cost.
    fn leases(&self, kind: &'static str) -> StoreFuture<'_, Leases>;

    /// Sends `message` to every subscription to `topic`, in this process and in others, and says
    /// whether there was any. Nothing is kept for later subscribers.
    ///
    /// `false` is certain. `true` can also come from another process's subscription that was
    /// dropped a moment ago, or whose process ended within the last 30 seconds. Subscriptions in
    /// this process get the message at once, even if the result is an error.
    fn publish<'a>(&'a self, topic: &'a str, message: &'a [u8]) -> StoreFuture<'a, bool>;

    /// Subscribes to `topic`, which can be any text, until the subscription is dropped.
    ///
    /// Each message that is published without an error after this returns arrives once, or an
    /// [`Event::Missed`] does. Messages from just before may arrive too. Messages that one process
    /// publishes one after another keep their order.
    ///
    /// This cannot fail. If the store is down, it returns within about three seconds, receives only
    /// this process's messages, and gets [`Event::Missed`] once it receives those of the others.
    ///
    /// A process polls its database while it has any subscription, and only then.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// use futures_util::StreamExt;
    /// use toolrack::store::{Event, MemoryStore, Store};
    ///
    /// let store = MemoryStore::default();
    /// let mut news = store.subscribe("prices").await;
    /// assert!(store.publish("prices", b"changed").await.unwrap());
    /// assert_eq!(news.next().await, Some(Event::Message(b"changed"[..].into())));
    /// # }
    /// ```
    fn subscribe<'a>(&'a self, topic: &'a str) -> BoxFuture<'a, Subscription>;

    /// Its ordered log, which events need. By default it has none.
    fn log(&self) -> Option<&dyn Log> {
        None
    }
}

/// What `Builder::store` accepts: a [`Store`], or one in an `Arc`.
pub trait IntoStore {
    /// The store, with its type erased.
    fn into_store(self) -> Arc<dyn Store>;
}

impl<S: Store + 'static> IntoStore for S {
    fn into_store(self) -> Arc<dyn Store> {
        Arc::new(self)
    }
}

impl<S: Store + 'static> IntoStore for Arc<S> {
    fn into_store(self) -> Arc<dyn Store> {
        self
    }
}

impl IntoStore for Arc<dyn Store> {
    fn into_store(self) -> Arc<dyn Store> {
        self
    }
}

/// The events of one topic. The stream ends only when its store is dropped.
pub type Subscription = BoxStream<'static, Event>;

/// What a [`Subscription`] receives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// What was published.
    Message(Arc<[u8]>),
    /// Messages may have been lost, because the reader fell 256 behind or the store was out of
    /// reach. Read again whatever they would have told of. The subscription goes on.
    Missed,
}
