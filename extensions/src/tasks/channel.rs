//! Carries what happens inside a call to the task that keeps its record.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use futures_util::future::BoxFuture;
use serde_json::{Map, Value};
use tokio::sync::{mpsc, oneshot};
use toolrack_core::{
    ToolError,
    unstable::{CallMonitor, CallState, CallerSnapshot},
    util::{excerpt, lock},
};

use super::{options::IDEMPOTENCY_KEY, task::Progress};

pub(super) struct TaskChannel {
    /// `None` for a call that is not put on record.
    events: Option<mpsc::UnboundedSender<ChannelEvent>>,
    /// Whether the call resumes after a restart, so that each step must be stored before the next.
    resumes: bool,
    progress: Mutex<Option<Progress>>,
    pub has_stepped: AtomicBool,
    /// The steps that wait to be stored.
    pub new_steps: Mutex<Map<String, Value>>,
}

pub(super) enum ChannelEvent {
    /// The middleware has let the call through, with this idempotency key.
    Begin(Option<String>, StartPermit),
    /// A `once` step has finished, and the function waits until it is told that this is stored.
    Step(oneshot::Sender<()>),
}

/// Lets the function run, or fails the call in its place.
pub(super) type StartPermit = oneshot::Sender<Result<(), ToolError>>;

impl TaskChannel {
    /// Starts to follow the call.
    pub fn attach(
        state: &CallState,
        events: Option<mpsc::UnboundedSender<ChannelEvent>>,
    ) -> Arc<Self> {
        let channel = Arc::new(Self {
            events,
            resumes: state.call.function.options().resume,
            progress: Mutex::default(),
            has_stepped: AtomicBool::new(false),
            new_steps: Mutex::default(),
        });
        state.set_monitor(channel.clone());
        channel
    }

    pub fn progress(&self) -> Option<Progress> {
        lock(&self.progress).clone()
    }
}

impl CallMonitor for TaskChannel {
    fn before_function<'a>(
        &'a self,
        state: &'a CallState,
        arguments: &'a Value,
    ) -> BoxFuture<'a, Result<(), ToolError>> {
        Box::pin(async move {
            if let Some(events) = &self.events {
                let key = arguments[IDEMPOTENCY_KEY]
                    .as_str()
                    .filter(|_| state.call.function.is_at_most_once());
                let (permit, permitted) = oneshot::channel();
                drop(events.send(ChannelEvent::Begin(key.map(str::to_owned), permit)));
                permitted.await??;
            }
            // The first run sees no more of its caller than one after a restart would.
            if self.resumes {
                state.replace_caller(CallerSnapshot::of(&state.call.client.caller).restore());
            }
            Ok(())
        })
    }

    fn on_progress(&self, done: usize, total: Option<usize>, message: &str) {
        let mut progress = lock(&self.progress);
        if progress.as_ref().is_none_or(|last| done > last.done) {
            let message = excerpt(message).to_owned();
            *progress = Some(Progress {
                done,
                total,
                message,
            });
        }
    }

    fn on_step(&self, key: &str, value: &Value) {
        // A step of `Definition::prepare_arguments` is no part of what the function does.
        if !key.starts_with("prepare/") {
            self.has_stepped.store(true, SeqCst);
        }
        if self.resumes && self.events.is_some() {
            lock(&self.new_steps).insert(key.to_owned(), value.clone());
        }
    }

    fn after_step(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            if let Some(events) = self.events.as_ref().filter(|_| self.resumes) {
                let (wait, stored) = oneshot::channel();
                drop(events.send(ChannelEvent::Step(wait)));
                // Otherwise the function is about to be dropped, and must not go on meanwhile.
                if stored.await.is_err() {
                    std::future::pending::<()>().await;
                }
            }
        })
    }
}
