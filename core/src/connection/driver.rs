use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures_util::future::BoxFuture;
use http::request::Parts;
use serde_json::value::{RawValue, to_raw_value};

use super::{
    lifecycle::{Lifecycle, Phase},
    listeners::Listeners,
    pending::PendingRequests,
    replicas::Replicas,
    session::{Peer, Session},
};
use crate::{
    api::Caller,
    call::{Pipeline, Refused, Tasks},
    platform::{AbortHandle, Instant},
    settings::GeneralSettings,
    util::until,
    wire::{
        Id, Reply, Responder, Revision, RpcError,
        results::{Implementation, ResultMeta},
    },
};

/// How long the errors of calls that were cut get to reach their clients.
const LAST_WORDS: Duration = Duration::from_millis(500);
/// The least that observers get, when calls have used up the deadline.
const LAST_OBSERVATIONS: Duration = Duration::from_secs(2);

/// Says who a request's credentials are now: anonymous if they no longer hold, and `None` if they cannot
/// be checked at the moment.
type Identify = Box<dyn Fn(Arc<Parts>) -> BoxFuture<'static, Option<Caller>> + Send + Sync>;

/// A started server, ready for any transport.
pub struct Driver {
    pub pipeline: Arc<Pipeline>,
    pub identity: Implementation,
    /// A server without a store has none.
    pub(super) tasks: Option<Arc<Tasks>>,
    pub lifecycle: Lifecycle,
    pub(super) pending: Arc<PendingRequests>,
    pub(super) keep_alive: Duration,
    pub(super) listeners: Arc<Listeners>,
    pub(super) replicas: Arc<Replicas>,
    /// The task that listens to other replicas.
    pub(super) hearing: OnceLock<AbortHandle>,
    /// Set by the HTTP transport, if it authenticates. A stream lasts long after its request was admitted.
    pub identify: OnceLock<Identify>,
    result_meta: Box<RawValue>,
}

impl Driver {
    pub fn new(
        pipeline: Arc<Pipeline>,
        tasks: Option<Arc<Tasks>>,
        identity: Implementation,
        settings: &GeneralSettings,
    ) -> Arc<Self> {
        let (pending, store) = (
            PendingRequests::new(),
            pipeline.registry.config.store.as_ref(),
        );
        // Icons are too large to repeat in every result.
        let server = &Implementation {
            icons: Vec::new(),
            ..identity.clone()
        };
        Arc::new(Self {
            replicas: Replicas::new(pending.process, store, settings),
            pipeline,
            tasks,
            lifecycle: Lifecycle::default(),
            pending,
            keep_alive: Duration::from_secs(settings.mcp_keep_alive_secs.into()),
            listeners: Arc::default(),
            hearing: OnceLock::new(),
            identify: OnceLock::new(),
            result_meta: to_raw_value(&ResultMeta { server }).expect("two strings"),
            identity,
        })
    }

    /// A client in this process, or on its stdin.
    pub fn direct_peer(&self, caller: Caller) -> Peer {
        Peer {
            quota: self.pipeline.limits.quota(&caller),
            caller,
            http: None,
            mirrors: true,
            streams: true,
            listens: false,
            has_spent_rate: false,
            session: Session::kept(),
        }
    }

    pub(super) fn responder<'a>(&'a self, id: Id<'a>, revision: Revision) -> Responder<'a> {
        Responder {
            id,
            revision,
            meta: &self.result_meta,
        }
    }

    /// Turns away a request whose method is not known, where observers see it.
    pub fn refuse(&self, caller: &Caller, id: Option<Id<'_>>, error: RpcError) -> Reply {
        let request = Refused {
            caller,
            method: "",
            name: "",
        };
        self.pipeline.observers.refuse(request, &error);
        error.reply(id)
    }

    /// Lets calls in flight finish, cuts those that outlast `patience`, and waits for the observers.
    pub async fn drain(&self, patience: Duration) {
        let (limits, observers) = (&self.pipeline.limits, &self.pipeline.observers);
        let is_recording = || self.tasks.iter().any(|tasks| tasks.is_busy());
        let is_idle =
            || limits.calls_in_flight() == 0 && !self.lifecycle.is_busy() && !is_recording();
        let deadline = Instant::now() + patience;
        self.lifecycle.enter(Phase::Draining);
        self.tasks.iter().for_each(|tasks| tasks.drain());
        if !until(deadline, is_idle).await && limits.calls_in_flight() > 0 {
            let in_flight = limits.calls_in_flight();
            tracing::warn!(target: "toolrack", in_flight, "stopped waiting for calls (MCP_SHUTDOWN_TIMEOUT_SECS)");
        }
        if let Some(tasks) = &self.tasks {
            tasks.interrupt().await;
        }
        self.lifecycle.enter(Phase::Cut);
        until(Instant::now() + LAST_WORDS, is_idle).await;
        until(Instant::now() + LAST_OBSERVATIONS, || {
            !self.replicas.is_sending()
        })
        .await;
        let deadline = deadline.max(Instant::now() + LAST_OBSERVATIONS);
        if !until(deadline, || observers.unfinished() == 0).await {
            let calls = observers.unfinished();
            tracing::error!(target: "toolrack", calls, "stopped waiting for observers (MCP_SHUTDOWN_TIMEOUT_SECS)");
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        if let Some(hearing) = self.hearing.get() {
            hearing.abort();
        }
    }
}
