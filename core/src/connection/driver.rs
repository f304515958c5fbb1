use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, join_all},
};
use http::request::Parts;
use serde_json::value::RawValue;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    hooks::{MethodHandler, ProtocolHooks, ShutdownHook},
    listeners::Listeners,
    pending::PendingRequests,
    replicas::Replicas,
    reply_stream::{Handled, ReplyFuture, ReplyStream},
    session::{Peer, Session},
};
use crate::{
    api::{Caller, caller::CredentialId},
    call::{ClientContext, Permit, Pipeline, QuotaKey},
    catalog::{Endpoint, Function},
    lifecycle::{Lifecycle, Phase},
    platform::{Instant, spawn, timeout, timeout_at},
    store::Store,
    util::catch_panic,
    wire::{Reply, RequestId, Responder, Revision, RpcError, read_id, results::Implementation},
};

/// How long the errors of aborted calls get to reach their clients.
const LAST_REPLIES_TIMEOUT: Duration = Duration::from_millis(500);
/// What each of the last steps of a shutdown gets, even if calls have used up the deadline.
const LAST_STEP_TIMEOUT: Duration = Duration::from_secs(2);

/// Says who a request's credentials are now: anonymous if they no longer hold, and `None` if they cannot
/// be checked at the moment.
type IdentifyFn = Box<dyn Fn(Arc<Parts>) -> BoxFuture<'static, Option<Caller>> + Send + Sync>;

/// The same for a credential that a caller had.
type RecheckFn =
    Box<dyn Fn(Caller, CredentialId) -> BoxFuture<'static, Option<Caller>> + Send + Sync>;

/// A started server, ready for any transport.
pub struct Driver {
    pub pipeline: Arc<Pipeline>,
    pub identity: Implementation,
    pub lifecycle: Lifecycle,
    extensions: Vec<ProtocolHooks>,
    /// By name, the methods of extensions that run through the pipeline.
    pub(super) method_functions: HashMap<&'static str, Arc<Function>>,
    on_shutdown: Vec<ShutdownHook>,
    pub(super) pending: Arc<PendingRequests>,
    pub(super) keep_alive: Duration,
    pub(super) listeners: Arc<Listeners>,
    pub(super) replicas: Arc<Replicas>,
    /// Stops the background work when the driver is dropped.
    background: DropGuard,
    /// Set by the HTTP transport, if it authenticates. A stream lasts long after its request was admitted.
    pub identify: OnceLock<IdentifyFn>,
    /// Set at startup, if the server can serve HTTP.
    pub recheck: OnceLock<RecheckFn>,
    result_meta: Box<RawValue>,
}

/// What a [`Driver`] is made from, besides its pipeline.
pub struct DriverConfig {
    pub identity: Implementation,
    pub keep_alive: Duration,
    /// The store, if the operator or the program has chosen it.
    pub named_store: Option<Arc<dyn Store>>,
    pub has_state_key: bool,
    pub extensions: Vec<ProtocolHooks>,
    pub method_functions: HashMap<&'static str, Arc<Function>>,
    pub on_shutdown: Vec<ShutdownHook>,
}

impl Driver {
    pub fn new(pipeline: Arc<Pipeline>, config: DriverConfig) -> Arc<Self> {
        let pending = PendingRequests::new();
        let identity = config.identity;
        // Icons are too large to repeat in every result.
        let server = &Implementation {
            icons: Vec::new(),
            ..identity.clone()
        };
        Arc::new(Self {
            replicas: Replicas::new(pending.process, config.named_store, config.has_state_key),
            lifecycle: pipeline.lifecycle.clone(),
            pipeline,
            extensions: config.extensions,
            method_functions: config.method_functions,
            on_shutdown: config.on_shutdown,
            pending,
            keep_alive: config.keep_alive,
            listeners: Arc::default(),
            background: CancellationToken::new().drop_guard(),
            identify: OnceLock::new(),
            recheck: OnceLock::new(),
            result_meta: server.result_meta(),
            identity,
        })
    }

    /// The peer for a client that keeps its connection, such as one on stdin. It has no rate limit.
    pub fn direct_peer(&self, mut caller: Caller) -> Peer {
        // A mounted function may pass its own caller on to a client.
        caller.set_mount(None);
        Peer {
            quota: self.pipeline.limits.quota(&caller),
            caller,
            http: None,
            mirrors: true,
            streams: true,
            listens: false,
            has_spent_rate: false,
            is_in_process: false,
            is_test: false,
            has_timeout: true,
            session: Session::kept(),
        }
    }

    pub(super) fn responder<'a>(&'a self, id: RequestId<'a>, revision: Revision) -> Responder<'a> {
        Responder {
            id,
            revision,
            meta: &self.result_meta,
        }
    }

    /// Refuses a request before its method has been read, and tells the observers.
    pub fn refuse(&self, caller: &Caller, id: Option<RequestId<'_>>, error: RpcError) -> Reply {
        let client = ClientContext::without_request(caller.clone(), QuotaKey::default(), None);
        self.pipeline.observers.refuse(&client, "", "", &error);
        error.reply(id)
    }

    /// Refuses a message that cannot be parsed whole, under its id if that can be read.
    pub(super) fn refuse_unparsed(
        &self,
        mut bytes: &[u8],
        peer: &Peer,
        error: RpcError,
    ) -> Handled {
        Handled::Ready(self.refuse(&peer.caller, read_id(&mut bytes).as_deref(), error))
    }

    /// Replies later to a message that is not one request. Nothing cancels `work`.
    pub(super) fn reply_later(&self, work: ReplyFuture) -> Handled {
        let stream = ReplyStream::new(work, None, Arc::default(), self.keep_alive, true);
        Handled::Pending(stream)
    }

    /// The permit of a question or a listener.
    pub(super) fn admit_waiting(&self, quota: QuotaKey) -> Result<Permit, RpcError> {
        self.pipeline
            .limits
            .admit_waiting(quota, || self.pending.evict_question())
    }

    pub(super) fn extensions_on<'a>(
        &'a self,
        endpoint: &Endpoint,
    ) -> impl Iterator<Item = &'a ProtocolHooks> {
        self.extensions
            .iter()
            .filter(move |extension| (extension.is_offered)(endpoint))
    }

    /// The extension that serves this method on the endpoint, and the method's name and handler.
    pub(super) fn extension_method(
        &self,
        name: &str,
        endpoint: &Endpoint,
    ) -> Option<(&ProtocolHooks, &(&'static str, MethodHandler))> {
        self.extensions_on(endpoint)
            .find_map(|it| Some((it, it.methods.iter().find(|(own, _)| *own == name)?)))
    }

    /// Runs `work` until the server has shut down or been dropped.
    pub fn spawn_background(&self, work: BoxFuture<'static, ()>) {
        let stop = self.background.token().clone();
        spawn(stop.run_until_cancelled_owned(work).map(drop).boxed());
    }

    /// Lets calls in flight finish, aborts those that outlast `limit`, and waits for the observers.
    pub async fn drain(&self, limit: Duration) {
        let deadline = Instant::now() + limit;
        self.lifecycle.enter(Phase::Draining);
        let _ = timeout_at(deadline, self.lifecycle.idle()).await;
        let in_flight = self.pipeline.limits.calls_in_flight();
        if in_flight > 0 && Instant::now() >= deadline {
            tracing::warn!(target: "toolrack", in_flight, "stopped waiting for calls (MCP_SHUTDOWN_TIMEOUT_SECS)");
        }
        let hooks = self
            .on_shutdown
            .iter()
            .map(|hook| catch_panic(async { hook().await }).map(drop).boxed());
        let _ = timeout(LAST_STEP_TIMEOUT, join_all(hooks.collect::<Vec<_>>())).await;
        self.lifecycle.enter(Phase::Aborting);
        let _ = timeout(LAST_REPLIES_TIMEOUT, self.lifecycle.idle()).await;
        self.replicas.sending.close();
        let _ = timeout(LAST_STEP_TIMEOUT, self.replicas.sending.wait()).await;
        let backlog = &self.pipeline.observers.backlog;
        backlog.close();
        let deadline = deadline.max(Instant::now() + LAST_STEP_TIMEOUT);
        if timeout_at(deadline, backlog.wait()).await.is_err() {
            tracing::error!(target: "toolrack", calls = backlog.len(), "stopped waiting for observers (MCP_SHUTDOWN_TIMEOUT_SECS)");
        }
        self.background.token().cancel();
    }
}
