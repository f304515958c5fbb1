//! Gives each caller a connection of their own to an upstream, so that no state is shared between
//! callers.
//!
//! A caller's first request creates a `Session` and spawns `Sessions::run`, which opens the
//! connection and owns it to the end. The session ends when it has been idle too long, when its
//! connection is lost, when it is evicted to make room, or when the server stops. It leaves
//! `by_owner` first, so that the next request starts a new one, and closes its connection once its
//! calls have ended.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    future::pending,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use serde_json::Value;
use tokio::{
    sync::{Notify, Semaphore, SetOnce, watch},
    time::{Instant, sleep, sleep_until, timeout},
};
use toolrack::{Caller, ToolError};

use super::{
    capabilities::Capabilities,
    client::UpstreamClient,
    connection::{Connection, Connector, listen},
    errors,
    lists::{self, LIST_RESOURCES, Lists, MIN_LIST_INTERVAL, POLL_INTERVAL},
    lock::lock,
    resources::{CatalogUris, ExtraResources},
};
use crate::{caller_key, caller_tokens::CallerTokens, config::SessionLimits};

/// How long a result waits for the list of resources that its call has changed.
const RELIST_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Sessions {
    connector: Arc<Connector>,
    limits: SessionLimits,
    catalog_uris: watch::Receiver<CatalogUris>,
    by_owner: Mutex<HashMap<String, Arc<Session>>>,
    /// A session holds one until its process is gone, which is after it has left `by_owner`.
    permits: Semaphore,
    /// The owners who have a connection, which may be one that is closing.
    connected: watch::Sender<HashSet<String>>,
    stop: watch::Receiver<()>,
}

pub(super) struct Session {
    /// The open connection, or why it could not be opened.
    client: SetOnce<Result<Arc<UpstreamClient>, String>>,
    usage: watch::Sender<Usage>,
    end: Notify,
    was_evicted: AtomicBool,
    /// Those of the client whose request started it.
    capabilities: Capabilities,
    tokens: CallerTokens,
    has_called_tool: AtomicBool,
    pub resources: Mutex<ExtraResources>,
}

/// What a request needs of its caller's session.
pub(super) struct Needs<'a> {
    /// Whether the server is known to speak only a 2025 revision.
    pub is_legacy: bool,
    pub capabilities: Capabilities,
    pub is_tool_call: bool,
    pub tokens: &'a CallerTokens,
}

struct Usage {
    requests: usize,
    last: Instant,
}

/// Keeps a session from counting as idle.
pub(super) struct SessionGuard(pub Arc<Session>);

impl Drop for SessionGuard {
    fn drop(&mut self) {
        self.0.usage.send_modify(|usage| {
            usage.requests -= 1;
            usage.last = Instant::now();
        });
    }
}

impl Session {
    fn new(needs: &Needs<'_>) -> Self {
        Self {
            client: SetOnce::new(),
            usage: watch::Sender::new(Usage {
                requests: 0,
                last: Instant::now(),
            }),
            end: Notify::new(),
            was_evicted: AtomicBool::new(false),
            capabilities: needs.capabilities,
            tokens: needs.tokens.clone(),
            has_called_tool: AtomicBool::new(false),
            resources: Mutex::default(),
        }
    }

    fn idle_since(&self) -> Option<Instant> {
        let usage = self.usage.borrow();
        (usage.requests == 0).then_some(usage.last)
    }

    async fn calls_ended(&self) {
        let _ = self.usage.subscribe().wait_for(|it| it.requests == 0).await;
    }

    /// A 2025 server is told once what it may ask. A completion or a subscription can be asked
    /// nothing, so a session that one has started gives way to the first call of a tool.
    fn suits(&self, needs: &Needs<'_>) -> bool {
        let is_first_call = needs.is_tool_call && !self.has_called_tool.load(Ordering::SeqCst);
        self.tokens.is_same_as(needs.tokens)
            && !(needs.is_legacy && is_first_call && self.capabilities != needs.capabilities)
    }

    fn is_lost(&self) -> bool {
        let client = self.client.get();
        client.is_some_and(|client| {
            client
                .as_ref()
                .map_or(true, |it| it.peer.is_transport_closed())
        })
    }
}

impl Sessions {
    pub fn new(
        connector: Arc<Connector>,
        limits: SessionLimits,
        catalog_uris: watch::Receiver<CatalogUris>,
        stop: watch::Receiver<()>,
    ) -> Self {
        Self {
            connector,
            limits,
            catalog_uris,
            by_owner: Mutex::default(),
            permits: Semaphore::new(limits.max as usize),
            connected: watch::Sender::default(),
            stop,
        }
    }

    pub fn find(&self, caller: &Caller) -> Option<Arc<Session>> {
        lock(&self.by_owner).get(caller.owner()?).cloned()
    }

    /// The caller's session, which is started if they have none.
    pub async fn open(
        self: &Arc<Self>,
        caller: &Caller,
        needs: &Needs<'_>,
    ) -> Result<(SessionGuard, Arc<UpstreamClient>), ToolError> {
        let mut guard = self.find_or_start(caller, needs)?;
        // While it was starting, it may have given way to one that suits a call.
        let has_failed = guard.0.client.wait().await.is_err();
        if has_failed && self.find(caller).is_some() {
            guard = self.find_or_start(caller, needs)?;
        }
        match guard.0.client.wait().await.clone() {
            Ok(client) => Ok((guard, client)),
            Err(why) => Err(errors::down(&self.connector.entry).with_source(why)),
        }
    }

    /// Lets a caller list a resource as soon as the call that made it has returned.
    pub async fn relist_if_changed(&self, session: &Session, client: &UpstreamClient) {
        if client
            .notifications
            .resources_changed
            .swap(false, Ordering::SeqCst)
        {
            let asked_at = Instant::now();
            let read = timeout(
                RELIST_TIMEOUT,
                Box::pin(lists::all(client, LIST_RESOURCES, "resources")),
            );
            if let Ok(Ok(items)) = read.await {
                self.set_listed(session, &items, asked_at);
            }
        }
    }

    /// Waits for the sessions to end, once the server is stopping.
    pub async fn ended(&self) {
        let _ = self.permits.acquire_many(self.limits.max).await;
    }

    fn find_or_start(
        self: &Arc<Self>,
        caller: &Caller,
        needs: &Needs<'_>,
    ) -> Result<SessionGuard, ToolError> {
        let Some(owner) = caller.owner() else {
            let message = "An anonymous caller cannot have a session with this server.";
            return Err(ToolError::forbidden(message).with_hint("Sign in."));
        };
        let mut by_owner = lock(&self.by_owner);
        let session = match by_owner.get(owner) {
            Some(session) if !session.is_lost() && session.suits(needs) => session.clone(),
            _ => {
                if let Some(earlier) = by_owner.remove(owner) {
                    earlier.end.notify_one();
                }
                self.evict_if_full(&mut by_owner)?;
                let session = Arc::new(Session::new(needs));
                by_owner.insert(owner.to_owned(), session.clone());
                tokio::spawn(
                    self.clone()
                        .run(session.clone(), owner.to_owned(), needs.is_legacy),
                );
                session
            }
        };
        session.usage.send_modify(|usage| usage.requests += 1);
        (session.has_called_tool).fetch_or(needs.is_tool_call, Ordering::SeqCst);
        Ok(SessionGuard(session))
    }

    /// At the limit, ends the session that has been idle longest.
    fn evict_if_full(&self, by_owner: &mut HashMap<String, Arc<Session>>) -> Result<(), ToolError> {
        let domain = &self.connector.entry.domain;
        let max_sessions = self.limits.max;
        if by_owner.len() < max_sessions as usize {
            return Ok(());
        }
        let idle = (by_owner.iter()).filter_map(|(owner, it)| Some((it.idle_since()?, owner)));
        let oldest = idle.min().map(|(_, owner)| owner.clone());
        let Some(session) = oldest.and_then(|owner| by_owner.remove(&owner)) else {
            let message = format!(
                "The server behind `{domain}` is at its limit of {max_sessions} sessions, and each is in a call."
            );
            let error = ToolError::unavailable(message).with_code("TOO_MANY_SESSIONS");
            return Err(error.with_hint("Nothing was sent. Try again shortly."));
        };
        tracing::warn!(
            domain,
            max_sessions,
            "an idle session ends early, to make room"
        );
        session.was_evicted.store(true, Ordering::SeqCst);
        session.end.notify_one();
        Ok(())
    }

    async fn run(self: Arc<Self>, session: Arc<Session>, owner: String, is_legacy: bool) {
        let entry = &self.connector.entry;
        let key = caller_key::of(&owner);
        let mut connection = Connection::new(
            self.connector.clone(),
            &key,
            session.capabilities,
            session.tokens.clone(),
        );
        let mut stop = self.stop.clone();
        let mut is_connected = false;
        let mut permit = None;
        let serve = async {
            self.mark_connected(&owner).await;
            is_connected = true;
            permit = self.permits.acquire().await.ok();
            // Boxed, so that a session does not hold the memory for opening as long as it lasts.
            let client = Arc::new(Box::pin(connection.open(is_legacy)).await?);
            let _counted = entry.status.sessions.enter();
            let _ = session.client.set(Ok(client.clone()));
            tracing::info!(
                domain = entry.domain,
                caller = owner,
                key,
                "session started"
            );
            self.watch(&session, &client).await
        };
        let reason = tokio::select! {
            biased;
            _ = stop.changed() => if entry.status.is_retired() {
                "its entry was changed or removed".to_owned()
            } else {
                "the server is stopping".to_owned()
            },
            () = session.end.notified() => "it was replaced".to_owned(),
            () = Box::pin(session.tokens.outdated()) => "its token was refreshed or erased".to_owned(),
            () = self.remove_when_idle(&session, &owner) => "it was idle".to_owned(),
            Err(why) = serve => entry.log_redactor.redact(why),
        };
        tracing::info!(
            domain = entry.domain,
            caller = owner,
            reason,
            "session ended"
        );
        remove(&mut lock(&self.by_owner), &owner, &session);
        let _ = session.client.set(Err(reason));
        // At the limit, a renewal would end another subscriber's session, and so on without end.
        if let Some(Ok(client)) = session.client.get()
            && !session.was_evicted.load(Ordering::SeqCst)
        {
            client.notifications.subscriptions.renew();
        }
        // A server that refuses its lists may still answer the calls that it has.
        let mut stop = self.stop.clone();
        tokio::select! {
            _ = stop.changed() => {}
            _ = timeout(entry.timeout, session.calls_ended()) => {}
        }
        Box::pin(connection.close()).await;
        drop(permit);
        if is_connected {
            self.connected.send_if_modified(|all| all.remove(&owner));
        }
    }

    /// Waits until the owner's earlier connection is closed, since its process may still be writing
    /// their files. So one caller never holds two permits either.
    async fn mark_connected(&self, owner: &str) {
        let mut changes = self.connected.subscribe();
        while !(self.connected).send_if_modified(|all| all.insert(owner.to_owned())) {
            let _ = changes.changed().await;
        }
    }

    async fn remove_when_idle(&self, session: &Arc<Session>, owner: &str) {
        let idle_timeout = self.limits.idle_timeout;
        loop {
            sleep_until(session.idle_since().unwrap_or_else(Instant::now) + idle_timeout).await;
            // While this lock is held, no call can start to use the session.
            let mut by_owner = lock(&self.by_owner);
            if session
                .idle_since()
                .is_some_and(|it| it.elapsed() >= idle_timeout)
            {
                return remove(&mut by_owner, owner, session);
            }
        }
    }

    /// Keeps the session's resources current, and says why its connection is of no more use.
    async fn watch(
        &self,
        session: &Session,
        client: &UpstreamClient,
    ) -> Result<Infallible, String> {
        let keep_listing = async {
            let mut is_recheck = false;
            loop {
                let asked_at = Instant::now();
                let mut lists = Lists::default();
                // Boxed, like the other large futures that an idle session does not need.
                match Box::pin(lists.update(client, self.connector.entry.timeout)).await {
                    Ok(failed) if failed.iter().all(|(method, _)| *method != LIST_RESOURCES) => {
                        self.set_listed(session, &lists.resources, asked_at);
                    }
                    Err(why) if client.is_child || is_recheck => return Err(why),
                    // A brief outage between two calls must not cost the caller their session.
                    _ => {}
                }
                // Nothing else finds a process that has stopped answering.
                let is_polled = lists.has_resources || client.is_child;
                drop(lists);
                sleep(MIN_LIST_INTERVAL).await;
                is_recheck = tokio::select! {
                    () = client.notifications.recheck.notified() => true,
                    () = sleep(POLL_INTERVAL), if is_polled => false,
                };
            }
        };
        // Over HTTP, each caller would hold a stream open to a 2026 server, which has no sessions.
        let listening = async {
            if client.is_child {
                Box::pin(listen(client)).await
            } else {
                pending().await
            }
        };
        tokio::select! {
            ended = keep_listing => ended,
            never = listening => match never {},
        }
    }

    fn set_listed(&self, session: &Session, items: &[Value], asked_at: Instant) {
        let catalog = self.catalog_uris.borrow();
        lock(&session.resources).set_listed(items, asked_at, &catalog, &self.connector.entry);
    }
}

/// The owner may have a newer session by now, which stays.
fn remove(by_owner: &mut HashMap<String, Arc<Session>>, owner: &str, session: &Arc<Session>) {
    if by_owner
        .get(owner)
        .is_some_and(|it| Arc::ptr_eq(it, session))
    {
        by_owner.remove(owner);
    }
}
