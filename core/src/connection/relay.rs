//! Delivers an answer, a cancellation or a change to whoever waits for it, in this process or on
//! another replica.

use std::{
    future::pending,
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::{FutureExt, StreamExt, stream::select};
use serde_json::Value;

use super::{
    driver::Driver,
    pending::parse_question_id,
    replicas::{EVERY_REPLICA, Envelope, ReplicaEvent, Replicas, store_is_down, topic_of},
    reply_stream::Handled,
    session::{Peer, issuer_of},
};
use crate::{
    catalog::CatalogChange,
    platform::{sleep, spawn},
    store::{Event, Store, Subscription},
    util::decode,
    wire::{Reply, RequestId, RpcError},
};

const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const NO_QUESTION: &str = "This caller and session have no such open question.";

impl Driver {
    /// Starts to deliver changes.
    pub async fn start_relay(self: &Arc<Self>) {
        let registry = &self.pipeline.registry;
        let driver = Arc::downgrade(self);
        let watcher = driver.clone();
        registry.on_change(move |change| {
            if let Some(driver) = watcher.upgrade() {
                driver.notify_listeners(&change);
                driver.replicas.announce(match change {
                    CatalogChange::Refreshed(_) => ReplicaEvent::Refreshed,
                    CatalogChange::ResourceUpdated { owner: Some(_), .. } => return,
                    CatalogChange::ResourceUpdated { uri, .. } => {
                        ReplicaEvent::ResourceUpdated(uri)
                    }
                });
            }
        });
        if let Some(store) = &self.replicas.shared {
            let topic = topic_of(self.pending.process);
            let replicas = self.replicas.clone();
            // A refresh elsewhere changes what this replica serves, so it must always be heard.
            let mut always = replicas.interest(registry.everything().changes);
            let follow = follow_replicas(driver, replicas.clone(), store.clone(), topic);
            self.spawn_background(follow.boxed());
            always.subscribed().await;
            self.spawn_background(Box::pin(async {
                let _always = always;
                pending().await
            }));
        }
    }

    fn notify_listeners(&self, change: &CatalogChange) {
        let everything = self.pipeline.registry.everything();
        match change {
            CatalogChange::Refreshed(functions) => {
                self.listeners.lists_changed(functions, &everything)
            }
            CatalogChange::ResourceUpdated { uri, owner } => {
                self.listeners.resource_updated(Some(uri), owner.as_deref())
            }
        }
    }

    pub(super) fn receive_cancellation(
        self: &Arc<Self>,
        id: RequestId<'_>,
        peer: &Peer,
    ) -> Result<Handled, RpcError> {
        let Some(session) = peer.session.id else {
            return Ok(Handled::Accepted);
        };
        let owner = peer.caller.owner();
        let id = serde_json::from_str(id.get()).unwrap_or_default();
        // A call that has just ended is not found either, and that is no error.
        let is_ours = issuer_of(session) == self.pending.process && self.replicas.shared.is_none();
        if self.pending.cancel(session, owner, &id) || peer.session.is_kept || is_ours {
            return Ok(Handled::Accepted);
        }
        let owner = owner.map(str::to_owned);
        self.forward_to_replica(None, ReplicaEvent::Cancel { session, owner, id }, peer)
    }

    pub(super) fn receive_answer(
        self: &Arc<Self>,
        id: Option<RequestId<'_>>,
        outcome: Result<Value, Value>,
        peer: &Peer,
    ) -> Result<Handled, RpcError> {
        let owner = peer.caller.owner();
        let mut is_taken = false;
        if let Some((process, serial)) = id.and_then(parse_question_id)
            && let Some(session) = peer.session.id
        {
            if process == self.pending.process {
                is_taken = self.pending.answer(session, owner, serial, outcome);
            } else if !peer.session.is_kept {
                let owner = owner.map(str::to_owned);
                let answer = ReplicaEvent::Answer {
                    session,
                    owner,
                    serial,
                    outcome,
                };
                return self.forward_to_replica(Some(process), answer, peer);
            }
        }
        // JSON-RPC has no reply to a response, but HTTP has a status.
        if is_taken || peer.session.is_kept {
            return Ok(Handled::Accepted);
        }
        Err(RpcError::invalid_request(NO_QUESTION))
    }

    fn forward_to_replica(
        self: &Arc<Self>,
        to: Option<u32>,
        signal: ReplicaEvent,
        peer: &Peer,
    ) -> Result<Handled, RpcError> {
        if self.replicas.shared.is_none() {
            return Err(RpcError::invalid_request(
                "This message is for a call on another replica, or from before a restart. Replicas find each other's calls only through a shared MCP_STORE_URL.",
            ));
        }
        self.pipeline.limits.admit_requests(peer.quota, 1)?;
        let driver = self.clone();
        let caller = peer.caller.clone();
        let work = Box::pin(async move {
            let reply = match driver.replicas.send(to, vec![signal]).await {
                Ok(false) if to.is_some() => {
                    driver.refuse(&caller, None, RpcError::invalid_request(NO_QUESTION))
                }
                Ok(_) => Reply::accepted(),
                Err(error) => driver.refuse(&caller, None, store_is_down(error)),
            };
            Some(reply)
        });
        Ok(self.reply_later(work))
    }

    fn on_replica_event(self: &Arc<Self>, signal: ReplicaEvent) {
        match signal {
            ReplicaEvent::Answer {
                session,
                owner,
                serial,
                outcome,
            } => {
                self.pending
                    .answer(session, owner.as_deref(), serial, outcome);
            }
            ReplicaEvent::Cancel { session, owner, id } => {
                self.pending.cancel(session, owner.as_deref(), &id);
            }
            ReplicaEvent::ResourceUpdated(uri) => self.listeners.resource_updated(Some(&uri), None),
            ReplicaEvent::Subscribed(session) => {
                self.listeners.subscriptions_changed(Some(session))
            }
            ReplicaEvent::Refreshed => self.follow_refresh(),
            ReplicaEvent::Missed => {
                self.follow_refresh();
                self.listeners.subscriptions_changed(None);
                self.listeners.resource_updated(None, None);
            }
        }
    }

    /// Refreshes because another replica has, and notifies listeners once this replica shows the
    /// new list. It runs on a task, since a provider may be slow and answers must not wait behind
    /// it.
    fn follow_refresh(self: &Arc<Self>) {
        let driver = self.clone();
        let refresh = async move {
            if let Some(change) = driver.pipeline.registry.refresh_after_replica().await {
                driver.notify_listeners(&change);
            }
        };
        spawn(refresh.boxed());
    }
}

/// Receives from the other replicas while there is an interest in that, and for a little longer.
async fn follow_replicas(
    driver: Weak<Driver>,
    replicas: Arc<Replicas>,
    store: Arc<dyn Store>,
    own_topic: String,
) {
    loop {
        replicas.interest_added.notified().await;
        let (to_us, to_all) =
            tokio::join!(store.subscribe(&own_topic), store.subscribe(EVERY_REPLICA));
        replicas.is_subscribed.send_replace(true);
        tokio::select! {
            () = receive_from_replicas(&driver, select(to_us, to_all).boxed()) => return,
            () = unsubscribe_when_idle(&replicas) => {}
        }
    }
}

async fn unsubscribe_when_idle(replicas: &Replicas) {
    let is_subscribed = &replicas.is_subscribed;
    // It is checked under the channel's lock, so a new interest is either counted or sees `false`.
    let unless_wanted = |value: &mut bool| {
        *value = is_subscribed.receiver_count() > 0;
        !*value
    };
    loop {
        is_subscribed.closed().await;
        sleep(IDLE_TIMEOUT).await;
        let was_wanted = replicas.interest_added.notified().now_or_never().is_some();
        if !was_wanted && is_subscribed.send_if_modified(unless_wanted) {
            return;
        }
    }
}

async fn receive_from_replicas(driver: &Weak<Driver>, mut events: Subscription) {
    while let Some(event) = events.next().await
        && let Some(driver) = driver.upgrade()
    {
        match event {
            Event::Missed => driver.on_replica_event(ReplicaEvent::Missed),
            Event::Message(bytes) => {
                if let Ok(Envelope { from, signals }) = decode(&bytes)
                    && from != driver.pending.process
                {
                    for signal in signals {
                        driver.on_replica_event(signal);
                    }
                }
            }
        }
    }
}
