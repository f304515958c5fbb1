//! Carries what happens inside a call to the task that keeps its record.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use toolrack_core::{
    ToolError,
    unstable::{CallMonitor, CallState, CallerSnapshot},
    util::{excerpt, lock},
};

use super::options::IDEMPOTENCY_KEY;

pub(super) struct TaskChannel {
    /// `None` for a call that is not put on record.
    events: Option<mpsc::UnboundedSender<ChannelEvent>>,
    /// Whether the call resumes after a restart, so that each step must be stored before the next.
    resumes: bool,
    progress: Mutex<Option<Progress>>,
    pub has_stepped: AtomicBool,
}

pub(super) enum ChannelEvent {
    /// The middleware has let the call through, with this idempotency key.
    Begin(Option<String>, StartPermit),
    /// A `once` step has finished, and the function waits until this is dropped.
    Step(oneshot::Sender<()>),
}

/// Lets the function run, or fails the call in its place.
pub(super) type StartPermit = oneshot::Sender<Result<(), ToolError>>;

/// What the function last gave to `Ctx::progress`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub done: usize,
    pub total: Option<usize>,
    pub message: String,
}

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

    fn after_step(&self) -> BoxFuture<'_, ()> {
        self.has_stepped.store(true, SeqCst);
        Box::pin(async {
            if let Some(events) = self.events.as_ref().filter(|_| self.resumes) {
                let (wait, stored) = oneshot::channel();
                drop(events.send(ChannelEvent::Step(wait)));
                let _ = stored.await;
            }
        })
    }
}
