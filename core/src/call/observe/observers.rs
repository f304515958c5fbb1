use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, join_all},
};
use tracing::Span;

use super::{
    finished::{Finished, Refused},
    log::{Log, Throttle},
    trace,
};
use crate::{
    api::{Outcome, Refusal, States},
    call::{context::CallState, invocation::Operation},
    platform::{Handle, timeout},
    util::catch_panic,
    wire::RpcError,
};

/// How long a user's observer may take over one call.
const PATIENCE: Duration = Duration::from_secs(60);
/// While this many observations wait, refusals are only logged and counted: anybody can cause those.
const BEHIND: usize = 10_000;
/// While this many wait, calls are refused, since they would go unrecorded or fill the memory.
const OVERWHELMED: usize = 50_000;

/// One of the user's.
pub type Observer = Box<dyn Fn(Finished) -> BoxFuture<'static, ()> + Send + Sync>;

pub struct Observers {
    log: Log,
    refusals: [AtomicU64; Refusal::ALL.len()],
    users: Arc<Users>,
    states: Arc<States>,
}

struct Users {
    observers: Vec<Observer>,
    unfinished: AtomicUsize,
    complaints: Throttle,
    /// A call can be cancelled from any thread.
    runtime: Handle,
}

impl Observers {
    pub fn new(observers: Vec<Observer>, states: Arc<States>) -> Self {
        let users = Users {
            observers,
            unfinished: AtomicUsize::new(0),
            complaints: Throttle::default(),
            runtime: Handle::current(),
        };
        Self {
            log: Log::default(),
            refusals: Default::default(),
            users: Arc::new(users),
            states,
        }
    }

    /// Observes `error`, if it turns a request away.
    pub fn refuse(&self, request: Refused<'_>, error: &RpcError) {
        if let Some(why) = error.refusal {
            self.refusals[why as usize].fetch_add(1, Relaxed);
            self.log.refusal(&request, why, &error.message);
            (self.users).tell(|| Finished::of_refusal(request, why, self.states.clone()));
        }
    }

    pub(in crate::call) fn tell(
        &self,
        state: &CallState,
        outcome: Outcome,
        error_code: Option<String>,
        span: &Span,
    ) {
        let (call, elapsed) = (&state.call, state.started.elapsed());
        match (outcome, &call.operation) {
            (Outcome::Refused(why), _) => drop(self.refusals[why as usize].fetch_add(1, Relaxed)),
            (_, Operation::Run) => call.function.stats.record(outcome, elapsed),
            _ => {}
        }
        trace::close(span, call, outcome, error_code.as_deref());
        self.log.call(call, outcome, elapsed);
        (self.users).tell(|| Finished::of_call(state, outcome, error_code, elapsed));
    }

    pub fn refusals(&self) -> impl Iterator<Item = (Refusal, u64)> {
        (Refusal::ALL.into_iter()).map(|why| (why, self.refusals[why as usize].load(Relaxed)))
    }

    pub fn unfinished(&self) -> usize {
        self.users.unfinished.load(Relaxed)
    }

    pub(in crate::call) fn are_overwhelmed(&self) -> bool {
        self.unfinished() >= OVERWHELMED
    }
}

impl Users {
    fn tell(self: &Arc<Self>, call: impl FnOnce() -> Finished) {
        if self.observers.is_empty() {
            return;
        }
        let call = call();
        if call.spec().is_none() && self.unfinished.load(Relaxed) >= BEHIND {
            return self.complain("an observer is too far behind to be told of refusals");
        }
        self.unfinished.fetch_add(1, Relaxed);
        let users = self.clone();
        let telling = async move {
            let told = users.observers.iter().map(|observer| async {
                match timeout(
                    PATIENCE,
                    catch_panic(async { observer(call.clone()).await }),
                )
                .await
                {
                    Ok(Ok(())) => {}
                    Ok(Err(_)) => users.complain("an observer panicked"),
                    Err(_) => {
                        users.complain("an observer took a minute over one call, and was stopped")
                    }
                }
            });
            join_all(told.map(FutureExt::boxed)).await;
            users.unfinished.fetch_sub(1, Relaxed);
        };
        self.runtime.spawn(telling.boxed());
    }

    fn complain(&self, what: &str) {
        if let Some(not_logged_before) = self.complaints.pass() {
            tracing::error!(target: "toolrack", not_logged_before, "{what}");
        }
    }
}
