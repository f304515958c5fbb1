//! Admits a call, and runs it to its end.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{Arc, OnceLock},
    task::Poll,
};

use futures_util::future::BoxFuture;
use tracing::Span;

use super::{
    arguments::{self, IgnoredArguments},
    context::CallState,
    ending::Ending,
    fit::{self, Remainders},
    invocation::{Invocation, Operation, Resumption, TaskDelivery},
    limits::Limiter,
    middleware::{Middleware, MiddlewareChain, Next},
    observe::{Observers, span_of},
    round::Round,
    run,
    seal::StateCipher,
};
use crate::{
    api::{Outcome, Refusal},
    catalog::Registry,
    platform::Instant,
    wire::RpcError,
};

pub struct Pipeline {
    pub registry: Arc<Registry>,
    pub limits: Arc<Limiter>,
    pub observers: Observers,
    pub cipher: StateCipher,
    /// A server without a store has none.
    pub(super) supervisor: OnceLock<Arc<dyn Supervisor>>,
    chain: Arc<MiddlewareChain>,
    pub(super) ignored: IgnoredArguments,
    remainders: Option<Remainders>,
}

/// Runs the calls that go on record, and may outlive their requests.
pub(super) trait Supervisor: Send + Sync {
    fn run(self: Arc<Self>, round: AdmittedCall) -> BoxFuture<'static, Ending>;
}

/// A call that has its slot. Dropping it, or the future that runs it, cancels it.
/// It is boxed, because every future that passes it on would hold two copies.
pub struct AdmittedCall(Box<(Next, CallGuard)>);

/// Sees to it that the call is observed once, however it ends.
pub(super) struct CallGuard {
    pub pipeline: Arc<Pipeline>,
    pub state: Arc<CallState>,
    span: Span,
    outcome: Outcome,
    error_code: Option<String>,
}

impl Pipeline {
    pub fn new(
        registry: Arc<Registry>,
        limits: Limiter,
        middleware: Vec<Middleware>,
        observers: Observers,
        cipher: StateCipher,
        ignored: IgnoredArguments,
        remainders: Option<Remainders>,
    ) -> Arc<Self> {
        let limits = Arc::new(limits);
        Arc::new(Self {
            registry,
            supervisor: OnceLock::new(),
            chain: Arc::new(MiddlewareChain {
                middleware,
                limits: limits.clone(),
            }),
            limits,
            observers,
            cipher,
            ignored,
            remainders,
        })
    }

    /// Gives the call a slot and checks its arguments. None of the user's code runs yet.
    pub fn admit(
        self: &Arc<Self>,
        mut call: Invocation,
        resumption: Option<Resumption>,
    ) -> Result<AdmittedCall, RpcError> {
        if self.observers.are_overwhelmed() {
            let message = "The server is behind with recording its calls. Try again shortly.";
            return Err(RpcError::refused(Refusal::Busy, message));
        }
        let (function, quota) = (&call.function, call.client.quota);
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
        let round = resumption.filter(|_| checked.is_ok()).map(|resumption| {
            let round = Round::resume(resumption, &call, &self.cipher);
            round.map(Box::new).map_err(RpcError::invalid_params)
        });
        let round = round.transpose()?;
        let state = Arc::new(CallState::new(
            call,
            self.registry.clone(),
            started,
            round,
            slot,
        ));
        let first = Next::first(state.clone(), self.chain.clone(), checked);
        let guard = CallGuard {
            pipeline: self.clone(),
            span: span_of(&state.call),
            state,
            outcome: Outcome::Cancelled,
            error_code: None,
        };
        Ok(AdmittedCall(Box::new((first, guard))))
    }
}

impl AdmittedCall {
    /// Runs one round. Also returns the call, with its arguments repaired.
    pub async fn run(self) -> (Ending, Arc<CallState>) {
        let (_, guard) = &*self.0;
        let call = &guard.state.call;
        if (call.function.is_at_most_once() || call.delivery() != TaskDelivery::Wait)
            && let Some(supervisor) = guard.pipeline.supervisor.get().cloned()
        {
            let state = guard.state.clone();
            return (supervisor.run(self).await, state);
        }
        let (first, mut guard) = *self.0;
        let ending = run_round(first, &guard.pipeline, &guard.state, &guard.span).await;
        guard.note(&ending);
        (ending, guard.state.clone())
    }

    /// The round, and what has it observed when it is dropped.
    pub(super) fn split(self) -> (BoxFuture<'static, Ending>, CallGuard) {
        let (first, guard) = *self.0;
        let (pipeline, state, span) = (
            guard.pipeline.clone(),
            guard.state.clone(),
            guard.span.clone(),
        );
        let round = async move { run_round(first, &pipeline, &state, &span).await };
        (Box::pin(round), guard)
    }
}

async fn run_round(first: Next, pipeline: &Pipeline, state: &CallState, span: &Span) -> Ending {
    let result = {
        let mut work = pin!(first.run());
        let round = poll_fn(|cx| match span.in_scope(|| work.as_mut().poll(cx)) {
            Poll::Ready(result) => Poll::Ready(
                result
                    .and_then(|output| run::check_result(state, output))
                    .map(Ending::Done),
            ),
            Poll::Pending => match state.take_interrupted_round(cx.waker()) {
                Some(round) => Poll::Ready(round.end(&state.call, &pipeline.cipher)),
                None => Poll::Pending,
            },
        });
        round.await
    };
    let ending = result.unwrap_or_else(|error| {
        let redactor = &pipeline.registry.config.redactor;
        span.in_scope(|| Ending::of_error(error, &state.call.function, state.effect(), redactor))
    });
    if !fit::may_be_too_long(&ending, &state.call.function) {
        return ending;
    }
    Box::pin(fit::cut(ending, &state.call, pipeline.remainders.as_ref())).await
}

impl CallGuard {
    pub fn note(&mut self, ending: &Ending) {
        self.outcome = ending.outcome();
        if let Ending::Failed(failed) = ending {
            self.error_code = Some(failed.code.clone().into_owned());
        }
    }
}

impl Drop for CallGuard {
    fn drop(&mut self) {
        self.state.end();
        let (observers, span, error_code) =
            (&self.pipeline.observers, &self.span, self.error_code.take());
        span.in_scope(|| observers.tell(&self.state, self.outcome, error_code, span));
        self.state.built.release();
        self.state.permits.leave();
    }
}
