//! The subscriptions that this process delivers, and the leases that keep other processes from doing so.
//!
//! One statement renews all leases, and notes each subscription's progress. It also shows which records
//! another replica has changed or deleted.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::join_all;
use serde_json::json;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;
use toolrack_core::{
    extension::{Function, ServerHandle},
    platform::{Instant, sleep, spawn},
    store::{Key, Renewal, Store, Version},
    util::lock,
};

use super::{
    delivery::{Delivery, Held, HeldState},
    record::Subscription,
    sender::{ATTEMPT_TIMEOUT, Sender, control_id},
};
use crate::{
    cipher::Cipher,
    events::{error::EventError, feed::Feed},
};

pub(super) const LEASE: Duration = Duration::from_secs(15);
const RENEWAL_INTERVAL: Duration = Duration::from_secs(2);

/// A subscription, and the task that delivers it.
type HeldWithTask = (Arc<Held>, AbortOnDropHandle<()>);

pub(super) struct Holder {
    pub server: ServerHandle,
    pub store: Arc<dyn Store>,
    pub cipher: Cipher,
    pub sender: Sender,
    pub feed: Arc<Feed>,
    pub held: Mutex<HashMap<Key, HeldWithTask>>,
    pub added: Notify,
}

impl Holder {
    /// Starts to deliver a record that was written with a new lease. That write began at `written_at`.
    pub fn hold(
        self: &Arc<Self>,
        event: Arc<Function>,
        key: Key,
        version: Version,
        subscription: Subscription,
        written_at: Instant,
    ) {
        let state = HeldState {
            progress: subscription.progress.clone(),
            subscription: Arc::new(subscription),
            version,
            may_send_until: may_send_until(written_at),
        };
        let held = Arc::new(Held {
            key: key.clone(),
            holder: version,
            state: Mutex::new(state),
            changed: Notify::new(),
        });
        let mut all = lock(&self.held);
        let task = spawn(self.clone().deliver(held.clone(), event));
        all.insert(key, (held, AbortOnDropHandle::new(task)));
        self.added.notify_one();
    }

    async fn deliver(self: Arc<Self>, held: Arc<Held>, event: Arc<Function>) {
        let mut delivery = Delivery::new(&held, &event, &self.server, &self.sender, &self.feed);
        let error = loop {
            let (version, error) = match &mut delivery {
                Ok(delivery) => delivery.run().await,
                Err(_) => (lock(&held.state).version, EventError::SchemaChanged),
            };
            // If the record has changed, its client may have come back with other credentials.
            if let Ok(true) = self.store.delete(&held.key, version).await {
                break error;
            }
            held.changed.notified().await;
        };
        let subscription = lock(&held.state).subscription.clone();
        let body = json!({ "type": "terminated", "error": error.into_rpc(false) });
        let id = control_id("terminated");
        spawn(
            self.sender
                .post(&held.key, &subscription, &id, body.to_string().into()),
        );
        self.release(&held);
    }

    pub fn find(&self, key: &Key) -> Option<Arc<Held>> {
        Some(lock(&self.held).get(key)?.0.clone())
    }

    /// Stops delivering it. Its key may be held under a later lease by now, which goes on.
    pub fn release(&self, held: &Held) {
        let mut all = lock(&self.held);
        if all
            .get(&held.key)
            .is_some_and(|(it, _)| it.holder == held.holder)
        {
            all.remove(&held.key);
        }
    }

    pub async fn keep_leases(&self) {
        loop {
            if lock(&self.held).is_empty() {
                self.added.notified().await;
            }
            sleep(RENEWAL_INTERVAL).await;
            let all: Vec<_> = lock(&self.held)
                .values()
                .map(|(it, _)| it.clone())
                .collect();
            if all.is_empty() {
                continue;
            }
            let began = Instant::now();
            let Ok(versions) = self.store.renew(&renewals(&all), LEASE).await else {
                continue;
            };
            let mut changed = Vec::new();
            for (held, version) in all.iter().zip(versions) {
                if version == Some(lock(&held.state).version) {
                    extend(held, began);
                } else {
                    changed.push(async move {
                        if self.reload(held).await && version.is_some() {
                            extend(held, began);
                        }
                    });
                }
            }
            join_all(changed).await;
        }
    }

    /// Reads a record again, and says whether this process goes on with it.
    pub async fn reload(&self, held: &Held) -> bool {
        let Ok(record) = self.store.get(&held.key).await else {
            return false;
        };
        let own = record.filter(|it| it.lease.as_ref().is_some_and(|it| it.holder == held.holder));
        let opened = own.and_then(|record| {
            let subscription = Subscription::open(&self.cipher, &held.key, &record).ok()?;
            Some((record.version, subscription))
        });
        let Some((version, subscription)) = opened else {
            self.release(held);
            return false;
        };
        let mut state = lock(&held.state);
        state.version = version;
        state.subscription = Arc::new(subscription);
        held.changed.notify_one();
        true
    }

    /// Stops all deliveries, and lets any other replica take them over at once.
    pub async fn hand_over(&self) {
        let all: Vec<_> = lock(&self.held).drain().map(|(_, (it, _))| it).collect();
        if !all.is_empty() {
            let _ = self.store.renew(&renewals(&all), Duration::ZERO).await;
        }
    }
}

fn may_send_until(lease_began: Instant) -> Instant {
    lease_began + (LEASE - ATTEMPT_TIMEOUT)
}

fn extend(held: &Held, renewed_at: Instant) {
    lock(&held.state).may_send_until = may_send_until(renewed_at);
    held.changed.notify_one();
}

fn renewals(all: &[Arc<Held>]) -> Vec<Renewal> {
    let renewal = |held: &Arc<Held>| Renewal {
        key: held.key.clone(),
        holder: held.holder,
        note: serde_json::to_vec(&lock(&held.state).progress).expect("text and numbers"),
    };
    all.iter().map(renewal).collect()
}
