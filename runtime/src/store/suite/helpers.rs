//! What the suite is written with, for further tests of your own.

use std::{sync::Arc, time::Duration};

use futures_util::StreamExt;

use crate::{
    platform::{sleep, timeout},
    store::{
        Event, Key, LeaseChange, Put, Record, Renewal, Store, StoreError, Subscription, Version,
        Write,
    },
};

/// Longer than any test runs.
pub const LONG: Duration = Duration::from_secs(600);
/// Short enough for a test to wait until it is over.
pub const SHORT: Duration = Duration::from_millis(20);

/// Opens the store as another replica has it. A store that is not shared is the same one each time.
pub(super) type Replica<'a> = &'a dyn Fn() -> Arc<dyn Store>;

/// A key of the kind `task`.
pub fn key(owner: &str, id: impl ToString) -> Key {
    Key::new("task", owner, id.to_string())
}

/// A write that lasts for [`LONG`].
pub fn write(value: impl Into<Vec<u8>>) -> Write {
    Write::new(value, LONG)
}

/// The version of a write. Panics unless it was stored.
#[track_caller]
pub fn stored(put: Result<Put, StoreError>) -> Version {
    match put {
        Ok(Put::Stored(version, _)) => version,
        other => panic!("not stored: {other:?}"),
    }
}

/// Renews one lease, with no note.
pub async fn renew(
    store: &dyn Store,
    key: &Key,
    holder: Version,
    lease: Duration,
) -> Option<Version> {
    let renewal = Renewal {
        key: key.clone(),
        holder,
        note: Vec::new(),
    };
    store.renew(&[renewal], lease).await.expect("an answer")[0]
}

/// The records of the kind `task` whose lease has lapsed.
pub async fn lapsed(store: &dyn Store) -> Vec<(Key, Record)> {
    store.leases("task").await.expect("an answer").lapsed
}

/// A write that takes over a lease for [`LONG`], unless that is still running.
pub fn takeover() -> Write {
    Write {
        yields_to_lease: true,
        ..write("taken over").lease(LeaseChange::Take(LONG))
    }
}

/// Waits until any record or lease that was given [`SHORT`] is over.
pub async fn wait_past_short() {
    sleep(SHORT * 2).await;
}

/// The event for a message with this body.
pub fn message(body: impl AsRef<[u8]>) -> Event {
    Event::Message(body.as_ref().into())
}

/// The next event. Panics if none comes within 30 seconds.
pub async fn next(subscription: &mut Subscription) -> Event {
    let next = timeout(Duration::from_secs(30), subscription.next());
    next.await.expect("an event").expect("an open subscription")
}

/// Waits until `holds` is true. Panics, naming `what`, if that takes over 30 seconds.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..1500 {
        if holds().await {
            return;
        }
        sleep(SHORT).await;
    }
    panic!("it never came true that {what}");
}
