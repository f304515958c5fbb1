//! What replicas tell each other, through the store that they share.

use std::{
    sync::{Arc, Mutex, Once},
    time::Duration,
};

use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{Notify, watch};
use tokio_util::task::TaskTracker;

use super::session::{Session, SessionId};
use crate::{
    api::Refusal,
    platform::{Handle, sleep},
    store::{MemoryStore, Store, StoreError},
    util::lock,
    wire::RpcError,
};

pub(super) const EVERY_REPLICA: &str = "replicas";
/// If more changes than this pile up while the store is down, they are sent as one
/// [`ReplicaEvent::Missed`].
const MAX_UNSENT: usize = 1024;
const RETRY_DELAY: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum ReplicaEvent {
    Answer {
        session: SessionId,
        owner: Option<String>,
        serial: u64,
        outcome: Result<Value, Value>,
    },
    Cancel {
        session: SessionId,
        owner: Option<String>,
        id: Value,
    },
    Refreshed,
    ResourceUpdated(String),
    /// This session's subscriptions have changed.
    Subscribed(SessionId),
    /// Anything may have changed.
    Missed,
}

/// What one process publishes at once.
#[derive(Serialize, Deserialize)]
pub(super) struct Envelope {
    pub from: u32,
    pub signals: Vec<ReplicaEvent>,
}

pub(super) struct Replicas {
    /// The store of `MCP_STORE_URL`, if other processes can use it too.
    pub shared: Option<Arc<dyn Store>>,
    /// Whether there are probably other replicas, since `MCP_STATE_KEY` is set, but no store to
    /// reach them through.
    pub may_lose_messages: bool,
    process: u32,
    own: Arc<dyn Store>,
    /// The events that wait to be sent. It is `None` while no task is sending.
    unsent: Mutex<Option<Vec<ReplicaEvent>>>,
    pub sending: TaskTracker,
    /// Whether this process is subscribed to the others. Each receiver is an [`Interest`].
    pub is_subscribed: watch::Sender<bool>,
    pub interest_added: Notify,
    has_warned: Once,
    runtime: Handle,
}

/// Keeps this process subscribed to the other replicas. Without any, it lets its database sleep.
pub(super) struct Interest(Option<watch::Receiver<bool>>);

impl Interest {
    /// Waits until messages from other replicas arrive, or the store has failed to answer.
    pub async fn subscribed(&mut self) {
        if let Some(is_subscribed) = &mut self.0 {
            let _ = is_subscribed.wait_for(|is_subscribed| *is_subscribed).await;
        }
    }
}

impl Replicas {
    pub fn new(
        process: u32,
        named_store: Option<Arc<dyn Store>>,
        has_state_key: bool,
    ) -> Arc<Self> {
        Arc::new(Self {
            may_lose_messages: has_state_key && named_store.is_none(),
            shared: named_store.filter(|store| store.is_shared()),
            process,
            own: Arc::new(MemoryStore::default()),
            unsent: Mutex::default(),
            sending: TaskTracker::new(),
            is_subscribed: watch::Sender::new(false),
            interest_added: Notify::new(),
            has_warned: Once::new(),
            runtime: Handle::current(),
        })
    }

    /// The store for a session's subscriptions: the shared one if its requests may reach other
    /// replicas.
    pub fn store_for(&self, session: &Session) -> Arc<dyn Store> {
        let shared = self.shared.as_ref().filter(|_| !session.is_kept);
        shared.unwrap_or(&self.own).clone()
    }

    /// An interest, which has no effect unless it `is_needed`.
    pub fn interest(&self, is_needed: bool) -> Interest {
        Interest((self.shared.is_some() && is_needed).then(|| {
            let interest = self.is_subscribed.subscribe();
            self.interest_added.notify_one();
            interest
        }))
    }

    /// Sends to one process, or with `None` to all. Returns whether anyone listens.
    pub async fn send(
        &self,
        to: Option<u32>,
        signals: Vec<ReplicaEvent>,
    ) -> Result<bool, StoreError> {
        let Some(store) = &self.shared else {
            return Ok(false);
        };
        let from = self.process;
        let envelope = serde_json::to_vec(&Envelope { from, signals }).expect("JSON values");
        let topic = to.map_or(EVERY_REPLICA.to_owned(), topic_of);
        store.publish(&topic, &envelope).await
    }

    /// Tells every other replica, in the background, as soon as the store lets it.
    pub fn announce(self: &Arc<Self>, signal: ReplicaEvent) {
        if self.may_lose_messages {
            self.has_warned.call_once(|| {
                tracing::warn!(target: "toolrack", "other replicas, if there are any, do not hear of this change without MCP_STORE_URL");
            });
        }
        if self.shared.is_none() {
            return;
        }
        let mut unsent = lock(&self.unsent);
        if unsent.is_none() {
            let send = self.clone().send_announcements();
            self.runtime.spawn(self.sending.track_future(send).boxed());
        }
        match unsent.get_or_insert_default() {
            unsent if unsent.contains(&signal) => {}
            unsent if unsent.len() < MAX_UNSENT => unsent.push(signal),
            unsent => *unsent = vec![ReplicaEvent::Missed],
        }
    }

    async fn send_announcements(self: Arc<Self>) {
        loop {
            let signals = {
                let mut unsent = lock(&self.unsent);
                unsent.take_if(|signals| signals.is_empty());
                unsent.as_mut().map(std::mem::take)
            };
            let Some(signals) = signals else {
                return;
            };
            let mut has_failed = false;
            while let Err(error) = self.send(None, signals.clone()).await {
                if !std::mem::replace(&mut has_failed, true) {
                    tracing::warn!(target: "toolrack", %error, "other replicas will hear of a change when the store is back");
                }
                sleep(RETRY_DELAY).await;
            }
        }
    }
}

pub(super) fn topic_of(process: u32) -> String {
    format!("replica {process:08x}")
}

pub(super) fn store_is_down(error: StoreError) -> RpcError {
    tracing::warn!(target: "toolrack", %error, "the store failed");
    RpcError::refused(
        Refusal::Busy,
        "The server cannot reach its store (MCP_STORE_URL). Try again shortly.",
    )
}
