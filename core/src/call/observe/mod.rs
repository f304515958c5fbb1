//! Every call and every refusal becomes one [`Finished`], which goes to each observer: the trace,
//! the log, those of extensions, and the user's own. None of them is given arguments or results.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, join_all},
};
use tokio_util::task::TaskTracker;

use self::log::{Log, Throttle, close_span};
use crate::{
    api::DomainStates,
    call::invocation::ClientContext,
    platform::{Handle, timeout},
    util::catch_panic,
    wire::RpcError,
};

mod finished;
mod log;
mod span;

pub use finished::Finished;
pub use span::CallSpan;

/// How long an async observer may take over one call.
const OBSERVER_TIMEOUT: Duration = Duration::from_secs(60);
/// With this many observations unfinished, async observers miss refusals, which anybody can cause.
const MAX_BACKLOG_FOR_REFUSALS: usize = 10_000;
/// With this many, calls are refused, since they would go unrecorded or fill the memory.
const MAX_BACKLOG: usize = 50_000;

/// Runs on the call's own task, before the reply.
pub type Observer = Arc<dyn Fn(&Finished) + Send + Sync>;
/// Runs on a task of its own.
pub type AsyncObserver = Box<dyn Fn(Finished) -> BoxFuture<'static, ()> + Send + Sync>;

pub struct Observers {
    all: Vec<Observer>,
    /// The tasks of the async observers.
    pub(crate) backlog: TaskTracker,
    states: Arc<DomainStates>,
}

struct AsyncObservers {
    observers: Vec<AsyncObserver>,
    backlog: TaskTracker,
    errors: Throttle,
    /// A call can be cancelled from any thread.
    runtime: Handle,
}

impl Observers {
    pub fn new(
        of_extensions: &[Observer],
        of_user: Vec<AsyncObserver>,
        states: Arc<DomainStates>,
    ) -> Self {
        let log = Log::default();
        let mut all: Vec<Observer> = vec![
            Arc::new(close_span),
            Arc::new(move |finished| log.observe(finished)),
        ];
        all.extend_from_slice(of_extensions);
        let backlog = TaskTracker::new();
        if !of_user.is_empty() {
            let observers = Arc::new(AsyncObservers {
                observers: of_user,
                backlog: backlog.clone(),
                errors: Throttle::default(),
                runtime: Handle::current(),
            });
            all.push(Arc::new(move |finished| observers.spawn(finished)));
        }
        Self {
            all,
            backlog,
            states,
        }
    }

    /// Observes `error`, if it turns a request away. `method` and `name` are empty if that is unread.
    pub fn refuse(&self, client: &ClientContext, method: &str, name: &str, error: &RpcError) {
        if let Some(finished) = Finished::of_refusal(client, method, name, error, &self.states) {
            self.notify(&finished);
        }
    }

    pub(in crate::call) fn notify(&self, finished: &Finished) {
        for observer in &self.all {
            // This runs in a `Drop`, where a second panic would abort the process.
            if catch_unwind(AssertUnwindSafe(|| observer(finished))).is_err() {
                tracing::error!(target: "toolrack", "an observer panicked");
            }
        }
    }

    pub(in crate::call) fn are_overloaded(&self) -> bool {
        self.backlog.len() >= MAX_BACKLOG
    }
}

impl AsyncObservers {
    fn spawn(self: &Arc<Self>, finished: &Finished) {
        if finished.spec().is_none() && self.backlog.len() >= MAX_BACKLOG_FOR_REFUSALS {
            return self.log_error("an observer is too far behind to be told of refusals");
        }
        let mut finished = finished.clone();
        // A span stays open for as long as it has a handle.
        finished.span = None;
        let this = self.clone();
        let run_all = async move {
            let observers = this.observers.iter();
            join_all(observers.map(|observer| this.run(observer, &finished).boxed())).await;
        };
        self.runtime
            .spawn(self.backlog.track_future(run_all).boxed());
    }

    async fn run(&self, observer: &AsyncObserver, finished: &Finished) {
        let observed = catch_panic(async { observer(finished.clone()).await });
        match timeout(OBSERVER_TIMEOUT, observed).await {
            Ok(Ok(())) => {}
            Ok(Err(_)) => self.log_error("an observer panicked"),
            Err(_) => self.log_error("an observer took a minute over one call, and was stopped"),
        }
    }

    fn log_error(&self, what: &str) {
        if let Some(not_logged_before) = self.errors.allow() {
            tracing::error!(target: "toolrack", not_logged_before, "{what}");
        }
    }
}
