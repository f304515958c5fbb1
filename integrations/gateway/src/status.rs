//! How one entry is doing, for `check`, the metrics and a reload.

use std::sync::{
    Mutex, PoisonError,
    atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
};

use tokio::sync::watch;

#[derive(Default)]
pub(crate) struct Status {
    pub is_up: AtomicBool,
    /// How often the connection that reads the lists has been opened again.
    pub restarts: AtomicU64,
    /// How often the upstream's lists have changed.
    pub changes: AtomicU64,
    pub sessions: Gauge,
    calls: Gauge,
    is_retired: AtomicBool,
    last_failure: Mutex<String>,
}

/// Counts the guards that it has given out and that are not yet dropped.
#[derive(Default)]
pub(crate) struct Gauge(watch::Sender<()>);

impl Gauge {
    pub fn enter(&self) -> impl Send + use<> {
        self.0.subscribe()
    }

    pub fn get(&self) -> u64 {
        self.0.receiver_count() as u64
    }
}

impl Status {
    /// `why` must be fit for the log.
    pub fn set_down(&self, why: String) {
        *(self.last_failure.lock()).unwrap_or_else(PoisonError::into_inner) = why;
        self.is_up.store(false, SeqCst);
    }

    pub fn why_down(&self) -> Option<String> {
        let why = (self.last_failure.lock()).unwrap_or_else(PoisonError::into_inner);
        (!self.is_up.load(SeqCst)).then(|| why.clone())
    }

    /// A guard that keeps the entry's connections open through a reload, or `None` if they are
    /// about to close.
    pub fn begin_call(&self) -> Option<impl Send + use<>> {
        let call = self.calls.enter();
        (!self.is_retired()).then_some(call)
    }

    /// Refuses further calls.
    pub fn retire(&self) {
        self.is_retired.store(true, SeqCst);
    }

    pub fn is_retired(&self) -> bool {
        self.is_retired.load(SeqCst)
    }

    pub async fn calls_ended(&self) {
        self.calls.0.closed().await;
    }
}
