//! The clients of this process that listen for changes, and the notifications that each is sent.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::{Value, json, value::RawValue};
use tokio::sync::Notify;

use super::session::SessionId;
use crate::{
    call::ClientContext,
    catalog::{Endpoint, Function, Primitive},
    platform::Instant,
    util::lock,
    wire::{self, results::ListenerParams},
};

/// A listener that leaves a notification unread for this long is dropped.
const UNREAD_TIMEOUT: Duration = Duration::from_secs(30);

/// Each listener, by its address in memory.
#[derive(Default)]
pub(super) struct Listeners(Mutex<HashMap<usize, Arc<Listener>>>);

/// One client that waits for notifications of changes.
pub(super) struct Listener {
    pub client: ClientContext,
    pub kind: ListenerKind,
    pub lists: Vec<Primitive>,
    pub uris: Mutex<BTreeSet<String>>,
    /// The subscribed URIs that have changed, and for which the listener's access has yet to be
    /// checked.
    updated: Mutex<VecDeque<String>>,
    has_updates: Notify,
    unread_since: Mutex<Instant>,
}

pub(super) enum ListenerKind {
    /// `subscriptions/listen`, with its id.
    Request(Box<RawValue>),
    /// The `GET` stream of a 2025 session. The `Notify` wakes it when its subscriptions have
    /// changed.
    Session(SessionId, Notify),
}

/// Removes a listener when it is dropped.
pub(super) struct ListenerGuard(Arc<Listeners>, usize);

impl Drop for ListenerGuard {
    fn drop(&mut self) {
        lock(&self.0.0).remove(&self.1);
    }
}

impl Listeners {
    /// Adds a listener. `first` is sent under the lock, so it goes out before any change, and no
    /// later change is missed.
    pub fn add(self: &Arc<Self>, listener: Arc<Listener>, first: Option<Vec<u8>>) -> ListenerGuard {
        // A message goes out on only one of a session's streams, and the older one is likely dead.
        if let ListenerKind::Session(session, _) = listener.kind {
            let earlier = self
                .of_session(session)
                .filter(|other| other.client.caller.owner() == listener.client.caller.owner());
            earlier.for_each(|earlier| earlier.client.outbox.cancel());
        }
        let mut all = lock(&self.0);
        if let Some(message) = first {
            listener.client.outbox.send(message);
        }
        let address = Arc::as_ptr(&listener).addr();
        all.insert(address, listener);
        ListenerGuard(self.clone(), address)
    }

    /// A copy of the list, so that the user's filters run under no lock.
    fn all(&self) -> Vec<Arc<Listener>> {
        lock(&self.0).values().cloned().collect()
    }

    fn of_session(&self, wanted: SessionId) -> impl Iterator<Item = Arc<Listener>> {
        let is_its = move |listener: &Arc<Listener>| matches!(listener.kind, ListenerKind::Session(session, _) if session == wanted);
        self.all().into_iter().filter(is_its)
    }

    pub fn set_subscriptions(&self, session: SessionId, owner: &str, uris: &BTreeSet<String>) {
        for listener in self.of_session(session) {
            if listener.client.caller.owner().unwrap_or_default() == owner {
                lock(&listener.uris).clone_from(uris);
            }
        }
    }

    /// Makes a session's stream read its subscriptions again, or with `None` every session's.
    pub fn subscriptions_changed(&self, wanted: Option<SessionId>) {
        for listener in self.all() {
            if let ListenerKind::Session(session, woken) = &listener.kind
                && wanted.is_none_or(|wanted| wanted == *session)
            {
                woken.notify_one();
            }
        }
    }

    pub fn lists_changed(&self, changed: &[Arc<Function>], everything: &Endpoint) {
        for listener in self.all() {
            for &list in &listener.lists {
                let mut of_list = changed.iter().filter(|it| it.primitive == list);
                if of_list.any(|function| listener.may_see(function, everything)) {
                    let method = format!("notifications/{}s/list_changed", list.noun());
                    listener.notify(&method, json!({}));
                }
            }
        }
    }

    /// Notes that a resource has changed, or with `None` that any may have. With an `owner`, it has
    /// changed for that caller alone.
    pub fn resource_updated(&self, wanted: Option<&str>, owner: Option<&str>) {
        for listener in self.all() {
            if owner.is_some() && listener.client.caller.owner() != owner {
                continue;
            }
            let uris: Vec<_> = match (wanted, lock(&listener.uris)) {
                (Some(uri), subscribed) => subscribed.get(uri).into_iter().cloned().collect(),
                (None, subscribed) => subscribed.iter().cloned().collect(),
            };
            listener.note_updates(uris);
        }
    }
}

impl Listener {
    pub fn new(client: ClientContext, kind: ListenerKind, lists: Vec<Primitive>) -> Arc<Self> {
        Arc::new(Self {
            client,
            kind,
            lists,
            uris: Mutex::default(),
            updated: Mutex::default(),
            has_updates: Notify::new(),
            unread_since: Instant::now().into(),
        })
    }

    pub fn note_updates(&self, uris: impl IntoIterator<Item = String>) {
        for uri in uris {
            self.end_if_stalled();
            let mut updated = lock(&self.updated);
            if !updated.contains(&uri) {
                updated.push_back(uri);
                self.has_updates.notify_one();
            }
        }
    }

    /// Waits until one of its resources has changed, and returns that one.
    pub async fn next_update(&self) -> String {
        loop {
            if let Some(uri) = lock(&self.updated).pop_front() {
                return uri;
            }
            self.has_updates.notified().await;
        }
    }

    fn may_see(&self, function: &Function, everything: &Endpoint) -> bool {
        let domain = self.client.endpoint_domain.as_deref();
        domain.is_none_or(|domain| domain == function.domain())
            && everything.is_visible_to(function, &self.client.caller)
    }

    /// Sends a notification, unless an equal one is still unread. The queue thus never grows longer
    /// than the list of subscriptions.
    pub fn notify(&self, method: &str, params: Value) {
        self.end_if_stalled();
        let request = match &self.kind {
            ListenerKind::Request(id) => Some(&**id),
            ListenerKind::Session(..) => None,
        };
        let message = wire::notification(method, &ListenerParams::new(params, request));
        if self.client.outbox.send_unless_queued(message) {
            *lock(&self.unread_since) = Instant::now();
        }
    }

    fn end_if_stalled(&self) {
        if !self.client.outbox.is_empty() && lock(&self.unread_since).elapsed() > UNREAD_TIMEOUT {
            self.client.outbox.cancel();
        }
    }
}
