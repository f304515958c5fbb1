use std::sync::{
    Arc,
    atomic::{AtomicU8, Ordering::SeqCst},
};

use tokio::sync::Notify;

#[derive(Clone, Copy)]
pub enum Phase {
    /// Calls in flight may finish. Questions and listeners end.
    Draining = 1,
    /// The deadline has passed, and what still runs is told so.
    Cut = 2,
}

/// How far a server has got with shutting down.
#[derive(Default)]
pub struct Lifecycle {
    phase: AtomicU8,
    advanced: Notify,
    busy: Arc<()>,
}

/// Keeps shutdown waiting, for as long as a transport has something left to send.
pub type Busy = Arc<()>;

impl Lifecycle {
    pub fn has_reached(&self, phase: Phase) -> bool {
        self.phase.load(SeqCst) >= phase as u8
    }

    pub async fn reached(&self, phase: Phase) {
        loop {
            let advanced = self.advanced.notified();
            if self.has_reached(phase) {
                return;
            }
            advanced.await;
        }
    }

    pub fn busy(&self) -> Busy {
        self.busy.clone()
    }

    pub(super) fn is_busy(&self) -> bool {
        Arc::strong_count(&self.busy) > 1
    }

    pub(super) fn enter(&self, phase: Phase) {
        self.phase.fetch_max(phase as u8, SeqCst);
        self.advanced.notify_waiters();
    }
}
