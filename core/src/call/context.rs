//! What stands behind a [`Ctx`].

use std::{
    any::Any,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    task::Waker,
};

use futures_util::future::BoxFuture;
use http::request::Parts;
use serde_json::Value;
use tokio::sync::Notify;

use super::{
    ending::Effect,
    invocation::{Invocation, Operation},
    limits::Permit,
    permits::CallPermits,
    round::Round,
    tether::Tether,
};
use crate::{
    api::{
        Caller, Ctx, LogLevel, Notifier, States, ToolError,
        ctx::{AcceptAnswer, CallContext, Capabilities, FromCallCache, InputRequest},
    },
    catalog::Registry,
    platform::Instant,
    util::lock,
    wire::{self, results::LogParams},
};

pub struct CallState {
    pub call: Invocation,
    pub(super) registry: Arc<Registry>,
    pub(super) started: Instant,
    /// How many middleware have called `next`.
    pub(super) layers_passed: AtomicUsize,
    pub(super) function_started: AtomicBool,
    pub(super) function_returned: AtomicBool,
    pub(super) function_succeeded: AtomicBool,
    pub(super) permits: CallPermits,
    pub(super) built: FromCallCache,
    /// Only a call that is on record has one.
    pub(super) tether: OnceLock<Arc<Tether>>,
    /// Once this is set, the call sees only what a restart would leave it.
    pub(super) stored_caller: OnceLock<Caller>,
    over: AtomicBool,
    ended: Notify,
    asking: Mutex<Asking>,
}

#[derive(Default)]
struct Asking {
    round: Option<Box<Round>>,
    /// Is woken when the round may be over. The question may come from another task.
    pipeline: Option<Waker>,
}

impl CallState {
    pub(super) fn new(
        call: Invocation,
        registry: Arc<Registry>,
        started: Instant,
        round: Option<Box<Round>>,
        slot: Permit,
    ) -> Self {
        Self {
            call,
            registry,
            started,
            layers_passed: AtomicUsize::new(0),
            function_started: AtomicBool::new(false),
            function_returned: AtomicBool::new(false),
            function_succeeded: AtomicBool::new(false),
            permits: CallPermits::new(slot),
            built: FromCallCache::default(),
            tether: OnceLock::new(),
            stored_caller: OnceLock::new(),
            over: AtomicBool::new(false),
            ended: Notify::new(),
            asking: Mutex::new(Asking {
                round,
                pipeline: None,
            }),
        }
    }

    /// For the built-in tools.
    pub(super) fn of(ctx: &Ctx) -> &Self {
        let host: &dyn Any = &*ctx.host;
        (host.downcast_ref()).expect("only the pipeline has their handlers")
    }

    /// The endpoint of a built-in tool, as it is now.
    pub(super) fn endpoint(&self) -> Result<Arc<crate::catalog::Endpoint>, ToolError> {
        let endpoint = self.registry.endpoint(self.call.function.reached_domain());
        endpoint.ok_or_else(|| ToolError::not_found("This domain is no longer served."))
    }

    /// What the call may have changed so far.
    pub(super) fn effect(&self) -> Effect {
        if self.call.function.is_read_only() || !self.function_started.load(Ordering::Relaxed) {
            Effect::None
        } else if self.function_succeeded.load(Ordering::Relaxed) {
            Effect::Complete
        } else {
            Effect::Unknown
        }
    }

    /// Tells tasks that still hold the context that the call is over.
    pub(super) fn end(&self) {
        self.over.store(true, Ordering::SeqCst);
        self.ended.notify_waiters();
    }

    /// The round, if the function cannot go on without answers.
    pub(super) fn take_interrupted_round(&self, pipeline: &Waker) -> Option<Box<Round>> {
        let mut asking = lock(&self.asking);
        asking.pipeline = Some(pipeline.clone());
        asking.round.take_if(|round| round.is_interrupted())
    }

    /// Its answers and finished steps, or null.
    pub(super) fn history(&self) -> Value {
        (lock(&self.asking).round.as_deref()).map_or(Value::Null, Round::history)
    }

    pub(super) fn adopt_steps(&self, history: &Value) {
        self.in_round(|round| round.adopt_steps(history));
    }

    fn is_detached(&self) -> bool {
        (self.tether.get()).is_some_and(|tether| tether.is_detached.load(Ordering::SeqCst))
    }

    fn in_round<T>(&self, change: impl FnOnce(&mut Round) -> T) -> T {
        let mut asking = lock(&self.asking);
        let result = change(asking.round.get_or_insert_default());
        if let Some(pipeline) = asking.pipeline.take() {
            pipeline.wake();
        }
        result
    }
}

impl CallContext for CallState {
    fn caller(&self) -> &Caller {
        self.stored_caller.get().unwrap_or(&self.call.client.caller)
    }

    fn http(&self) -> Option<&Parts> {
        (self.call.client.http.as_deref()).filter(|_| self.stored_caller.get().is_none())
    }

    fn states(&self) -> &States {
        &self.registry.config.states
    }

    fn built(&self) -> &FromCallCache {
        &self.built
    }

    fn share_permits(&self) -> Box<dyn Send> {
        self.permits.keep()
    }

    fn notifier(&self) -> Notifier {
        self.registry.notifier.clone()
    }

    fn started(&self) -> Instant {
        self.started
    }

    fn deadline(&self) -> Instant {
        self.started + self.call.function.timeout
    }

    fn filled_in(&self, argument: &str) -> Option<&str> {
        match self.call.operation {
            Operation::Complete(..) => self.call.arguments[argument].as_str(),
            Operation::Run | Operation::List(..) => None,
        }
    }

    fn resource_uri(&self) -> Option<&str> {
        self.call.uri.as_deref()
    }

    fn progress(&self, done: usize, total: Option<usize>, message: &str) {
        if let Some(tether) = self.tether.get() {
            tether.progress(done, total, message);
        }
        if !self.is_detached() {
            self.call.client.outbox.progress(done, total, message);
        }
    }

    fn log(&self, level: LogLevel, data: Value) {
        let (client, logger) = (&self.call.client, self.call.function.name());
        if client.log_level.is_some_and(|least| level >= least) && !self.is_detached() {
            let logged = LogParams {
                level,
                logger,
                data,
            };
            client
                .outbox
                .send(wire::notification("notifications/message", &logged));
        }
    }

    fn is_over(&self) -> bool {
        self.over.load(Ordering::SeqCst)
    }

    fn ended(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            let ended = self.ended.notified();
            if !self.is_over() {
                ended.await;
            }
        })
    }

    fn capabilities(&self) -> Capabilities {
        self.call.client.capabilities
    }

    fn answer(&self, key: Option<&str>, question: InputRequest, accept: AcceptAnswer<'_>) {
        let supported = self.capabilities().has(question.capability());
        self.in_round(|round| round.answer(key, &question, supported, accept));
    }

    fn recall(&self, key: &str) -> Result<Option<Value>, ToolError> {
        self.in_round(|round| round.recall(key))
    }

    fn remember(&self, key: &str, value: Value) {
        self.in_round(|round| round.remember(key, value));
    }

    fn hold_back(&self, is_held_back: bool) {
        if let Some(tether) = self.tether.get() {
            tether.has_begun.store(!is_held_back, Ordering::SeqCst);
        }
    }

    fn persist(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            if let Some(tether) = self.tether.get() {
                tether.step(self.call.function.durability.resume).await;
            }
        })
    }

    fn step(&self, running: bool) {
        self.in_round(|round| round.count_step(running));
    }
}
