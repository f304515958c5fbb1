//! Admits a call, and runs one round of it to its end.

use std::{
    future::poll_fn,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::pin,
    sync::Arc,
    task::Poll,
    time::Duration,
};

use futures_util::future::BoxFuture;

use super::{
    arguments::{self, IgnoredArguments, ToolCall},
    context::{CallPermits, CallState},
    invocation::{Invocation, Operation},
    limits::Limiter,
    middleware::{Call, Middleware, MiddlewareChain, Next},
    observe::{CallSpan, Finished, Observer, Observers},
    report::{log_and_redact, redact},
    round::{Resumption, Round},
    run,
    state_cipher::StateCipher,
};
use crate::{
    api::{
        Output, Refusal, ToolError,
        output::{CallResult, Payload},
    },
    catalog::{Registry, Spec},
    lifecycle::Lifecycle,
    platform::{Instant, timeout},
    util::{Panicked, catch_panic},
    wire::RpcError,
};

const RESULT_HOOK_TIMEOUT: Duration = Duration::from_secs(30);

/// All that a call needs on its way from admission to its end. A server has one.
pub struct Pipeline {
    pub registry: Arc<Registry>,
    pub limits: Arc<Limiter>,
    pub observers: Observers,
    pub cipher: StateCipher,
    pub lifecycle: Lifecycle,
    pub(crate) hooks: CallHooks,
    pub(crate) ignored: IgnoredArguments,
    chain: Arc<MiddlewareChain>,
}

/// What extensions add to the pipeline.
#[derive(Clone, Default)]
pub struct CallHooks {
    pub middleware: Vec<Middleware>,
    pub observers: Vec<Observer>,
    pub on_call: Vec<CallHook>,
    pub on_result: Vec<ResultHook>,
    pub runners: Vec<Arc<dyn CallRunner>>,
}

type CallHook = Arc<dyn Fn(&mut ToolCall<'_>) + Send + Sync>;

/// Changes the results that it applies to.
#[derive(Clone)]
pub struct ResultHook {
    /// Every call passes this test, so it must be quick.
    pub applies: fn(&Spec, &CallResult) -> bool,
    pub change: Arc<dyn Fn(Call, CallResult) -> BoxFuture<'static, CallResult> + Send + Sync>,
}

/// Runs some calls in its own way, such as on a task that outlives the request.
pub trait CallRunner: Send + Sync {
    /// Whether it runs this call. An error refuses the call before it is admitted.
    fn takes(&self, call: &Invocation) -> Result<bool, RpcError>;

    /// Gives what the client is sent. It runs the round itself, with [`AdmittedCall::split`].
    fn run(self: Arc<Self>, call: AdmittedCall) -> BoxFuture<'static, CallResult>;
}

/// A call that has its slot. Dropping it, or the future that runs it, cancels it.
// Boxed, because every future that passes it on would hold two copies.
pub struct AdmittedCall(Box<AdmittedParts>);

struct AdmittedParts {
    first: Next,
    guard: CallGuard,
    runner: Option<Arc<dyn CallRunner>>,
}

/// When it is dropped, the call is over: observers hear of it, and its permits are released.
pub struct CallGuard {
    /// The call.
    pub state: Arc<CallState>,
    pipeline: Arc<Pipeline>,
    span: CallSpan,
    /// Without one, the call counts as cancelled.
    finished: Option<Finished>,
}

impl Pipeline {
    pub fn new(
        registry: Arc<Registry>,
        limits: Limiter,
        observers: Observers,
        cipher: StateCipher,
        lifecycle: Lifecycle,
        ignored: IgnoredArguments,
        hooks: CallHooks,
    ) -> Arc<Self> {
        let limits = Arc::new(limits);
        let chain = Arc::new(MiddlewareChain {
            middleware: hooks.middleware.clone(),
            limits: limits.clone(),
        });
        Arc::new(Self {
            registry,
            limits,
            observers,
            cipher,
            lifecycle,
            hooks,
            ignored,
            chain,
        })
    }

    /// Gives the call a slot and checks its arguments. None of the user's code runs yet.
    pub fn admit(
        self: &Arc<Self>,
        mut call: Invocation,
        resumption: Option<Resumption>,
    ) -> Result<AdmittedCall, RpcError> {
        if self.observers.are_overloaded() {
            let message = "The server is behind with recording its calls. Try again shortly.";
            return Err(RpcError::refused(Refusal::Busy, message));
        }
        let runner = self.runner_of(&call)?;
        let function = &call.function;
        let quota = call.client.quota;
        let slot = self.limits.admit_call(quota, function.domain())?;
        let started = Instant::now();
        // A failure here still passes through the middleware.
        let checked = match (&function.handler, &call.operation) {
            (Err(reason), _) => Err(run::disabled(function, reason)),
            (Ok(_), Operation::Run) => {
                self.ignored.remove(function, &mut call.arguments);
                arguments::check(function, &mut call.arguments, &self.limits, quota)
            }
            (Ok(_), _) => Ok(None),
        };
        let round = match resumption.filter(|_| checked.is_ok()) {
            Some(resumption) => Some(Box::new(Round::resume(resumption, &call, &self.cipher)?)),
            None => None,
        };
        let permits = CallPermits::new(slot, self.lifecycle.busy());
        let registry = self.registry.clone();
        let state = Arc::new(CallState::new(call, registry, started, round, permits));
        let first = Next::first(state.clone(), self.chain.clone(), checked);
        let guard = CallGuard {
            pipeline: self.clone(),
            span: CallSpan::open(&state.call),
            state,
            finished: None,
        };
        Ok(AdmittedCall(Box::new(AdmittedParts {
            first,
            guard,
            runner,
        })))
    }

    pub(crate) fn runner_of(
        &self,
        call: &Invocation,
    ) -> Result<Option<Arc<dyn CallRunner>>, RpcError> {
        for runner in &self.hooks.runners {
            if runner.takes(call)? {
                return Ok(Some(runner.clone()));
            }
        }
        Ok(None)
    }

    async fn run_round(
        &self,
        first: Next,
        state: &Arc<CallState>,
        span: &tracing::Span,
    ) -> CallResult {
        let result = {
            let mut work = pin!(first.run());
            let round = poll_fn(|cx| match span.in_scope(|| work.as_mut().poll(cx)) {
                Poll::Ready(result) => {
                    Poll::Ready(result.and_then(|output| run::check_result(state, output)))
                }
                // A question without an answer never resolves, so the round is ended from here.
                Poll::Pending => match state.take_interrupted_round(cx.waker()) {
                    Some(round) => Poll::Ready(round.end(&state.call)),
                    None => Poll::Pending,
                },
            });
            round.await
        };
        let mut result = result.map_err(|error| span.in_scope(|| log_and_redact(error, state)));
        // A round that ends in a question has no result yet.
        if matches!(result, Ok(Output(Payload::InputRequired(_)))) {
            return result;
        }
        for hook in &self.hooks.on_result {
            let applies = AssertUnwindSafe(|| (hook.applies)(&state.call.function, &result));
            let changed = match catch_unwind(applies) {
                Ok(false) => continue,
                Ok(true) => Box::pin(hook.run(state, result)).await,
                Err(panic) => Err(Panicked::from(panic).into()),
            };
            // An error that still has its source is the hook's own, and has not been logged.
            result = changed.map_err(|error| match error.0.source {
                Some(_) => log_and_redact(error, state),
                None => redact(error, state),
            });
        }

        result
    }
}

impl ResultHook {
    async fn run(&self, state: &Arc<CallState>, result: CallResult) -> CallResult {
        let change = catch_panic(async { (self.change)(Call::new(state.clone()), result).await });
        let changed = timeout(RESULT_HOOK_TIMEOUT, change).await;
        changed
            .map_err(|_| ToolError::internal("a hook on the result did not finish in time"))??
    }
}

impl AdmittedCall {
    /// Runs one round. Also returns the call, with its arguments repaired.
    pub async fn run(mut self) -> (CallResult, Arc<CallState>) {
        let state = self.0.guard.state.clone();
        if let Some(runner) = self.0.runner.take() {
            return (runner.run(self).await, state);
        }
        let AdmittedParts {
            first, mut guard, ..
        } = *self.0;
        let span = &guard.span.span;
        let result = guard.pipeline.run_round(first, &state, span).await;
        guard.set_result(&result);
        (result, state)
    }

    /// The round, to be polled anywhere, and the guard that ends the call when it is dropped.
    pub fn split(self) -> (BoxFuture<'static, CallResult>, CallGuard) {
        let AdmittedParts { first, guard, .. } = *self.0;
        let pipeline = guard.pipeline.clone();
        let state = guard.state.clone();
        let span = guard.span.span.clone();
        let round = async move { pipeline.run_round(first, &state, &span).await };
        (Box::pin(round), guard)
    }
}

impl CallGuard {
    /// Says what observers are to hear.
    pub fn set_result(&mut self, result: &CallResult) {
        self.finished = Some(Finished::of_call(&self.state, &self.span, Some(result)));
    }
}

impl Drop for CallGuard {
    fn drop(&mut self) {
        self.state.end();
        let cancelled = || Finished::of_call(&self.state, &self.span, None);
        let finished = self.finished.take().unwrap_or_else(cancelled);
        self.span
            .span
            .in_scope(|| self.pipeline.observers.notify(&finished));
        self.state.cache.release();
        self.state.permits.release();
    }
}
