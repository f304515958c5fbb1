use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::future::{BoxFuture, join_all};
use tracing::Span;

use super::{
    finished::{Finished, Refused, Subject},
    log::{Log, Throttle},
    trace,
};
use crate::{
    api::{Outcome, Refusal, States},
    platform::{Handle, catch_panic, timeout},
    wire::RpcError,
};

/// How long a user's observer may take over one call.
const PATIENCE: Duration = Duration::from_secs(60);
/// While this many observations wait, refusals are only logged and counted: anybody can cause those.
const BEHIND: usize = 10_000;
/// While this many wait, calls are refused, since they would go unrecorded or fill the memory.
const OVERWHELMED: usize = 50_000;

/// One of the user's.
pub(crate) type Observer = Box<dyn Fn(Finished) -> BoxFuture<'static, ()> + Send + Sync>;

pub(crate) struct Observers {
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
            let finished = Finished::of_refusal(request, why, error, self.states.clone());
            self.tell(finished, &Span::none());
        }
    }

    pub(in crate::call) fn tell(&self, call: Finished, span: &Span) {
        self.count(&call);
        trace::close(span, &call);
        self.log.write(&call);
        if !self.users.observers.is_empty() {
            self.users.tell(call);
        }
    }

    fn count(&self, call: &Finished) {
        match (call.outcome(), &call.subject) {
            (Outcome::Refused(why), _) => drop(self.refusals[why as usize].fetch_add(1, Relaxed)),
            (
                outcome,
                Subject::Called {
                    function,
                    is_run: true,
                },
            ) => {
                function.stats.record(outcome, call.elapsed());
            }
            _ => {}
        }
    }

    #[cfg(feature = "http")]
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
    fn tell(self: &Arc<Self>, call: Finished) {
        if call.spec().is_none() && self.unfinished.load(Relaxed) >= BEHIND {
            return self.complain("an observer is too far behind to be told of refusals");
        }
        self.unfinished.fetch_add(1, Relaxed);
        let users = self.clone();
        self.runtime.spawn(async move {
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
            join_all(told).await;
            users.unfinished.fetch_sub(1, Relaxed);
        });
    }

    fn complain(&self, what: &str) {
        if let Some(not_logged_before) = self.complaints.pass() {
            tracing::error!(target: "toolrack", not_logged_before, "{what}");
        }
    }
}
