//! The line from a call that is on record to whoever keeps that record.

use std::sync::{
    Mutex,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use crate::{api::ToolError, util::lock, wire::excerpt};

pub(super) struct Tether {
    signals: mpsc::UnboundedSender<Signal>,
    report: Mutex<Option<Report>>,
    /// Whether the request has had its reply, so that nothing more can be sent with it.
    pub is_detached: AtomicBool,
    pub has_begun: AtomicBool,
    pub has_stepped: AtomicBool,
}

pub(super) enum Signal {
    /// The middleware has let the call through, with this idempotency key.
    Begin(Option<String>, StartPermit),
    /// A `once` step has finished, and the function waits until this is dropped.
    Step(oneshot::Sender<()>),
}

/// Lets the function run, or fails the call in its place.
pub(super) type StartPermit = oneshot::Sender<Result<(), ToolError>>;

/// What the function last gave to `Ctx::progress`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub done: usize,
    pub total: Option<usize>,
    pub message: String,
}

impl Tether {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Signal>) {
        let (signals, received) = mpsc::unbounded_channel();
        let tether = Self {
            signals,
            report: Mutex::default(),
            is_detached: AtomicBool::new(false),
            has_begun: AtomicBool::new(false),
            has_stepped: AtomicBool::new(false),
        };
        (tether, received)
    }

    pub async fn begin(&self, key: Option<&str>) -> Result<(), ToolError> {
        let (permit, permitted) = oneshot::channel();
        drop(
            self.signals
                .send(Signal::Begin(key.map(str::to_owned), permit)),
        );
        permitted.await??;
        self.has_begun.store(true, SeqCst);
        Ok(())
    }

    pub async fn step(&self, must_be_stored: bool) {
        self.has_stepped.store(true, SeqCst);
        if must_be_stored {
            let (wait, stored) = oneshot::channel();
            drop(self.signals.send(Signal::Step(wait)));
            let _ = stored.await;
        }
    }

    pub fn progress(&self, done: usize, total: Option<usize>, message: &str) {
        let mut report = lock(&self.report);
        if report.as_ref().is_none_or(|last| done > last.done) {
            let message = excerpt(message).to_owned();
            *report = Some(Report {
                done,
                total,
                message,
            });
        }
    }

    pub fn report(&self) -> Option<Report> {
        lock(&self.report).clone()
    }
}
