//! The state of a running call, which is what a `Ctx` reads and writes.

use std::{
    sync::{
        Arc, Mutex, OnceLock, Weak,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    task::Waker,
};

use futures_util::future::BoxFuture;
use http::request::Parts;
use serde_json::Value;
use tokio::sync::SetOnce;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::{
    invocation::{Invocation, Operation},
    limits::Permit,
    round::Round,
};
use crate::{
    api::{
        Caller, DomainStates, LogLevel, Mount, Notifier, Redactor, Secret, ToolError,
        capabilities::InputCapabilities,
        ctx::{AcceptAnswer, CallContext, FromCallCache, InputRequest},
    },
    catalog::{ConcurrencyPermit, Function, Registry},
    platform::Instant,
    util::lock,
    wire::{self, results::LogParams},
};

/// One round of one call.
pub struct CallState {
    /// What was called, and by whom.
    pub call: Invocation,
    /// When it was admitted. Its timeout runs from then.
    pub started: Instant,
    pub(super) registry: Arc<Registry>,
    /// How many middleware have called `next`.
    pub(super) layers_passed: AtomicUsize,
    pub(super) permits: CallPermits,
    pub(super) cache: FromCallCache,
    pub(super) monitor: OnceLock<Arc<dyn CallMonitor>>,
    status: Mutex<FunctionStatus>,
    /// Once this is set, the function sees this caller, and no HTTP request.
    replaced_caller: OnceLock<Caller>,
    /// What the function has given to `Ctx::redact`.
    secrets: Mutex<Vec<Arc<Secret>>>,
    ended: SetOnce<()>,
    round_state: Mutex<RoundState>,
}

/// How far the function itself has got. Middleware and the building of parameters do not count.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum FunctionStatus {
    /// It has not been called, or its parameters are still being built.
    NotStarted,
    /// It has been called, and has not returned.
    Running,
    /// It has returned because it lacks a scope or valid arguments, which it finds out before it acts.
    Refused,
    /// It has returned another error, or panicked.
    Failed,
    /// It has returned a result.
    Succeeded,
}

/// Follows one call from the inside, for the [`CallRunner`](super::CallRunner) that runs it.
pub trait CallMonitor: Send + Sync {
    /// The middleware has let the call through. The function waits for this, and an error takes its place.
    fn before_function<'a>(
        &'a self,
        state: &'a CallState,
        arguments: &'a Value,
    ) -> BoxFuture<'a, Result<(), ToolError>>;

    /// The function has reported progress.
    fn on_progress(&self, done: usize, total: Option<usize>, message: &str);

    /// A `once` step has given this value.
    fn on_step(&self, key: &str, value: &Value);

    /// Follows [`on_step`](Self::on_step). The function waits for this.
    fn after_step(&self) -> BoxFuture<'_, ()>;
}

#[derive(Default)]
struct RoundState {
    round: Option<Box<Round>>,
    /// Wakes the pipeline when the round may be over, since a question may be asked from another
    /// task.
    pipeline: Option<Waker>,
}

impl CallState {
    pub(super) fn new(
        mut call: Invocation,
        registry: Arc<Registry>,
        started: Instant,
        round: Option<Box<Round>>,
        permits: CallPermits,
    ) -> Self {
        call.client.caller.set_mount(call.function.mount.as_deref());
        Self {
            call,
            registry,
            started,
            layers_passed: AtomicUsize::new(0),
            permits,
            cache: FromCallCache::default(),
            monitor: OnceLock::new(),
            status: Mutex::new(FunctionStatus::NotStarted),
            replaced_caller: OnceLock::new(),
            secrets: Mutex::default(),
            ended: SetOnce::new(),
            round_state: Mutex::new(RoundState {
                round,
                pipeline: None,
            }),
        }
    }

    /// The server's redactor, with this call's own secrets.
    pub(super) fn redactor(&self) -> Redactor {
        let secrets = lock(&self.secrets);
        (self.registry.config.redactor).with(secrets.iter().map(|it| it.expose()))
    }

    /// Lets `monitor` follow this call. A call has at most one.
    pub fn set_monitor(&self, monitor: Arc<dyn CallMonitor>) {
        self.monitor.get_or_init(|| monitor);
    }

    /// From now on the function sees `caller`, and no headers.
    pub fn replace_caller(&self, mut caller: Caller) {
        caller.set_mount(self.call.function.mount.as_deref());
        self.replaced_caller.get_or_init(|| caller);
    }

    /// How far the function has got.
    pub fn status(&self) -> FunctionStatus {
        *lock(&self.status)
    }

    pub(super) fn set_status(&self, status: FunctionStatus) {
        *lock(&self.status) = status;
    }

    pub(super) fn may_have_written(&self) -> bool {
        !self.call.function.is_read_only() && self.status() != FunctionStatus::NotStarted
    }

    /// Tells spawned work that still holds the context that the call is over.
    pub fn end(&self) {
        let _ = self.ended.set(());
    }

    /// The round, if the function cannot go on without answers.
    pub(super) fn take_interrupted_round(&self, pipeline: &Waker) -> Option<Box<Round>> {
        let mut round_state = lock(&self.round_state);
        round_state.pipeline = Some(pipeline.clone());
        round_state.round.take_if(|round| round.is_interrupted())
    }

    /// The answers and finished steps so far, or null if there are none.
    pub fn history(&self) -> Value {
        (lock(&self.round_state).round.as_deref()).map_or(Value::Null, Round::history)
    }

    /// Adds the finished steps of a stored history, so that they are not repeated.
    pub fn adopt_steps(&self, history: &Value) {
        self.in_round(|round| round.adopt_steps(history));
    }

    fn in_round<T>(&self, change: impl FnOnce(&mut Round) -> T) -> T {
        let mut round_state = lock(&self.round_state);
        let result = change(round_state.round.get_or_insert_default());
        if let Some(pipeline) = round_state.pipeline.take() {
            pipeline.wake();
        }
        result
    }
}

impl CallContext for CallState {
    fn caller(&self) -> &Caller {
        self.replaced_caller
            .get()
            .unwrap_or(&self.call.client.caller)
    }

    fn http(&self) -> Option<&Parts> {
        (self.call.client.http.as_deref()).filter(|_| self.replaced_caller.get().is_none())
    }

    fn states(&self) -> &DomainStates {
        &self.registry.config.states
    }

    fn mount(&self) -> Option<&Arc<Mount>> {
        self.call.function.mount.as_ref()
    }

    fn shared(&self) -> Option<&http::Extensions> {
        Some(&self.registry.config.hooks.shared)
    }

    fn redact(&self, secret: Secret) {
        let mut secrets = lock(&self.secrets);
        if secrets.iter().all(|it| it.expose() != secret.expose()) {
            secrets.push(self.registry.config.redactor.hide_from_panics(secret));
        }
    }

    fn cache(&self) -> &FromCallCache {
        &self.cache
    }

    fn share_permits(&self) -> Box<dyn Send> {
        self.permits.share()
    }

    fn notifier(&self) -> Notifier {
        self.registry.notifier.clone()
    }

    fn started(&self) -> Instant {
        self.started
    }

    fn deadline(&self) -> Instant {
        self.started + self.call.function.timeout()
    }

    fn filled_in(&self, argument: &str) -> Option<&str> {
        match self.call.operation {
            Operation::Complete(..) => self.call.arguments[argument].as_str(),
            _ => None,
        }
    }

    fn resource_uri(&self) -> Option<&str> {
        self.call.uri.as_deref()
    }

    fn is_subscription(&self) -> bool {
        self.call.client.is_subscriber
    }

    fn log_level(&self) -> Option<LogLevel> {
        self.call.client.log_level
    }

    fn endpoint_domain(&self) -> Option<&str> {
        self.call.client.endpoint_domain.as_deref()
    }

    fn progress(&self, done: usize, total: Option<usize>, message: &str) {
        if let Some(monitor) = self.monitor.get() {
            monitor.on_progress(done, total, message);
        }
        self.call.client.outbox.progress(done, total, message);
    }

    fn log(&self, level: LogLevel, data: Value) {
        let client = &self.call.client;
        let logger = self.call.function.name();
        if client.log_level.is_some_and(|least| level >= least) {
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
        self.ended.initialized()
    }

    fn ended(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            self.ended.wait().await;
        })
    }

    fn capabilities(&self) -> InputCapabilities {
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
        if let Some(monitor) = self.monitor.get() {
            monitor.on_step(key, &value);
        }
        self.in_round(|round| round.remember(key, value));
    }

    fn set_injecting(&self, is_injecting: bool) {
        self.set_status(if is_injecting {
            FunctionStatus::NotStarted
        } else {
            FunctionStatus::Running
        });
    }

    fn persist(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            if let Some(monitor) = self.monitor.get() {
                monitor.after_step().await;
            }
        })
    }

    fn step(&self, running: bool) {
        self.in_round(|round| round.count_step(running));
    }
}

/// The permits that a call holds: its slot among the calls in flight, and its function's `concurrency`.
///
/// A thread cannot be stopped, so a plain `fn` gets a share of both, and keeps it after its call has
/// timed out or been cancelled. A `Ctx` holds neither, however long a spawned task keeps it.
pub(super) struct CallPermits {
    /// `None` once the call has ended. The token keeps shutdown waiting.
    slot: Mutex<Option<Arc<(Permit, TaskTrackerToken)>>>,
    concurrency: OnceLock<Weak<ConcurrencyPermit>>,
    was_shared: AtomicBool,
}

impl CallPermits {
    pub fn new(slot: Permit, busy: TaskTrackerToken) -> Self {
        Self {
            slot: Mutex::new(Some(Arc::new((slot, busy)))),
            concurrency: OnceLock::new(),
            was_shared: AtomicBool::new(false),
        }
    }

    pub fn release(&self) {
        *lock(&self.slot) = None;
    }

    /// Waits until fewer than `limit` calls of the function are running.
    pub async fn acquire_concurrency(
        &self,
        function: &Function,
        limit: usize,
    ) -> Arc<ConcurrencyPermit> {
        let semaphore = function.state.semaphore.get_or_init(Arc::default);
        let permit = Arc::new(semaphore.acquire(limit).await);
        self.concurrency.get_or_init(|| Arc::downgrade(&permit));
        permit
    }

    pub fn has_acquired_concurrency(&self) -> bool {
        self.concurrency.get().is_some()
    }

    /// Keeps both permits taken until the result is dropped.
    pub fn share(&self) -> Box<dyn Send> {
        self.was_shared.store(true, Relaxed);
        let concurrency = self.concurrency.get().and_then(Weak::upgrade);
        Box::new((concurrency, lock(&self.slot).clone()))
    }

    /// Whether the function went to a thread of its own.
    pub fn was_shared(&self) -> bool {
        self.was_shared.load(Relaxed)
    }
}
