//! Changes for 2025 clients: `resources/subscribe`, and the standing stream of a session. Those are
//! separate requests, which may reach different replicas, so a record in the store joins them.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use serde_json::Map;
use tokio::sync::Notify;

use super::{
    driver::Driver,
    listen::{MAX_SUBSCRIPTIONS, too_many_subscriptions},
    listeners::{Listener, ListenerKind},
    replicas::{ReplicaEvent, store_is_down},
    reply,
    reply_stream::{Handled, ReplyStream},
    request::RequestContext,
    session::{Peer, SessionId},
    updates::access_check_read,
};
use crate::{
    api::Refusal,
    call::ClientContext,
    catalog::{Endpoint, Primitive},
    platform::{UNREACHABLE_REPLICA, sleep},
    store::{Key, Limits, Put, Store, Write},
    util::{decode, lock},
    wire::RpcError,
};

/// How long subscriptions outlast their session's stream.
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
/// How long a stream waits before it tries again to read its record.
const RETRY_DELAY: Duration = Duration::from_secs(2);
const LIMITS: Limits = Limits {
    owner_bytes: 4 << 20,
    total_bytes: 64 << 20,
    ..Limits::NONE
};

/// The resources that one session has subscribed to.
struct SessionSubscriptions {
    store: Arc<dyn Store>,
    key: Key,
    session: SessionId,
}

impl SessionSubscriptions {
    fn of(peer: &Peer, driver: &Driver) -> Option<Self> {
        let session = peer.session.id?;
        let owner = peer.caller.owner().unwrap_or_default();
        Some(Self {
            store: driver.replicas.store_for(&peer.session),
            key: Key::new("subscriptions", owner, format!("{session:032x}")),
            session,
        })
    }

    /// Applies `change`, renews the record, and returns what it then holds.
    async fn update(
        &self,
        change: impl Fn(&mut BTreeSet<String>),
    ) -> Result<BTreeSet<String>, RpcError> {
        let mut record = self.store.get(&self.key).await.map_err(store_is_down)?;
        loop {
            let known = record.as_ref().and_then(|it| decode(&it.value).ok());
            let mut uris: BTreeSet<String> = known.unwrap_or_default();
            change(&mut uris);
            if uris.len() > MAX_SUBSCRIPTIONS {
                return Err(too_many_subscriptions());
            }
            if uris.is_empty() && record.is_none() {
                return Ok(uris);
            }
            let lifetime = if uris.is_empty() {
                Duration::ZERO
            } else {
                LIFETIME
            };
            let write =
                Write::new(serde_json::to_vec(&uris).expect("strings"), lifetime).limits(LIMITS);
            let expected = record.map(|record| record.version);
            let put = self.store.put(&self.key, expected, write).await;
            match put.map_err(store_is_down)? {
                Put::Stored(..) => return Ok(uris),
                Put::Conflict(newer) => record = newer,
                Put::Full(_) => {
                    let message = "The server holds too many subscriptions.";
                    return Err(RpcError::refused(Refusal::Busy, message));
                }
            }
        }
    }
}

/// Subscribes to `uri`, or with `is_wanted` false unsubscribes.
pub(super) fn subscribe(
    request: RequestContext<'_>,
    method: &str,
    uri: String,
    is_wanted: bool,
) -> Result<Handled, RpcError> {
    if !request.offers_changes() {
        return Err(RpcError::unknown_method(method, request.client.revision));
    }
    let Some(subscriptions) = SessionSubscriptions::of(request.peer, request.driver) else {
        return Err(RpcError::invalid_request(
            "A subscription needs the Mcp-Session-Id from `initialize`.",
        ));
    };
    if request.driver.replicas.may_lose_messages && !request.peer.session.is_kept {
        let why = "The stream of a 2025 client could be on another";
        return Err(RpcError::internal(format!("{why} {UNREACHABLE_REPLICA}.")));
    }
    let read = is_wanted
        .then(|| access_check_read(&request, &uri))
        .transpose()?;
    let handle = request.reply_handle();
    let is_carried = !request.peer.session.is_kept;
    Ok(request.reply_later(true, async move {
        let driver = &handle.driver;
        let responder = handle.responder();
        if let Some(read) = read {
            match driver.run_read(read.clone()).await {
                Ok(Ok(_)) => {}
                Ok(Err(error)) => return reply::failure(responder, &error, &read),
                Err(error) => return responder.error(error),
            }
        }
        let change = |uris: &mut BTreeSet<String>| {
            uris.remove(&uri);
            uris.extend(is_wanted.then(|| uri.clone()));
        };
        let uris = match subscriptions.update(change).await {
            Ok(uris) => uris,
            Err(error) => return responder.error(error),
        };
        let SessionSubscriptions { session, key, .. } = subscriptions;
        // Listeners in this process are updated at once, so that no change after the reply is
        // missed.
        driver
            .listeners
            .set_subscriptions(session, &key.owner, &uris);
        if is_carried {
            driver.replicas.announce(ReplicaEvent::Subscribed(session));
        }
        responder.complete(&Map::new(), None)
    }))
}

impl Driver {
    /// The stream on which a 2025 session hears of changes, if its endpoint has any.
    pub fn standing_stream(
        self: &Arc<Self>,
        peer: &Peer,
        endpoint: &Endpoint,
    ) -> Option<Result<ReplyStream, RpcError>> {
        let subscriptions = SessionSubscriptions::of(peer, self)
            .filter(|_| peer.listens && endpoint.has_changes())?;
        let admitted = self.pipeline.limits.admit_requests(peer.quota, 1);
        let permit = match admitted.and_then(|()| self.admit_waiting(peer.quota)) {
            Ok(permit) => permit,
            Err(error) => return Some(Err(error)),
        };
        let mut client =
            ClientContext::without_request(peer.caller.clone(), peer.quota, peer.http.clone());
        client.name = peer.session.client_name.clone();
        client.revision = peer.session.revision;
        client.endpoint_domain = endpoint.domain.clone();
        let outbox = client.outbox.clone();
        let kind = ListenerKind::Session(subscriptions.session, Notify::new());
        let lists = vec![Primitive::Tool, Primitive::Prompt, Primitive::Resource];
        let listener = Listener::new(client, kind, lists);
        let listening = self.listeners.add(listener.clone(), None);
        let driver = self.clone();
        let work = Box::pin(async move {
            let _held = (permit, listening);
            let mut interest = driver.replicas.interest(true);
            interest.subscribed().await;
            tokio::select! {
                () = follow(&subscriptions, &listener) => {}
                () = driver.end_of_listening(&listener.client.caller) => {}
                () = driver.send_updates(&listener) => {}
            }
            None
        });
        let stream = ReplyStream::new(work, None, outbox, self.keep_alive, false);
        Some(Ok(stream))
    }
}

/// Keeps the listener's resources the same as the record's, and the record from expiring.
async fn follow(subscriptions: &SessionSubscriptions, listener: &Listener) {
    let ListenerKind::Session(_, woken) = &listener.kind else {
        return;
    };
    loop {
        let before = lock(&listener.uris).clone();
        let pause = match subscriptions.update(|_| ()).await {
            Ok(uris) => {
                let mut own = lock(&listener.uris);
                // If they differ, a subscription in this process has changed them since the read
                // began, and is newer.
                if *own == before {
                    *own = uris;
                }
                LIFETIME / 2
            }
            Err(_) => RETRY_DELAY,
        };
        tokio::select! {
            () = woken.notified() => {}
            () = sleep(pause) => {}
        }
    }
}
