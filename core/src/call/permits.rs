//! The permits that a call holds: its slot among the calls in flight, and its function's `concurrency`.
//!
//! A thread cannot be stopped, so a plain `fn` gets a share of both, and keeps it after its call has
//! timed out or been cancelled. A `Ctx` holds neither, however long a spawned task keeps it.

use std::sync::{
    Arc, Mutex, OnceLock, Weak,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use tokio_util::task::task_tracker::TaskTrackerToken;

use super::limits::Permit;
use crate::{
    catalog::{ConcurrencyPermit, Function},
    util::lock,
};

pub(super) struct CallPermits {
    /// `None` once the call has ended. The token keeps shutdown waiting.
    slot: Mutex<Option<Arc<(Permit, TaskTrackerToken)>>>,
    concurrency: OnceLock<Weak<ConcurrencyPermit>>,
    was_shared: AtomicBool,
}

impl CallPermits {
    pub fn new(slot: Permit, busy: TaskTrackerToken) -> Self {
        Self {
            slot: Mutex::new(Some(Arc::new((slot, busy)))),
            concurrency: OnceLock::new(),
            was_shared: AtomicBool::new(false),
        }
    }

    pub fn release(&self) {
        *lock(&self.slot) = None;
    }

    /// Waits until fewer than `limit` calls of the function are running.
    pub async fn acquire_concurrency(
        &self,
        function: &Function,
        limit: usize,
    ) -> Arc<ConcurrencyPermit> {
        let semaphore = function.state.semaphore.get_or_init(Arc::default);
        let permit = Arc::new(semaphore.acquire(limit).await);
        self.concurrency.get_or_init(|| Arc::downgrade(&permit));
        permit
    }

    pub fn has_acquired_concurrency(&self) -> bool {
        self.concurrency.get().is_some()
    }

    /// Keeps both permits taken until the result is dropped.
    pub fn share(&self) -> Box<dyn Send> {
        self.was_shared.store(true, Relaxed);
        let concurrency = self.concurrency.get().and_then(Weak::upgrade);
        Box::new((concurrency, lock(&self.slot).clone()))
    }

    /// Whether the function went to a thread of its own.
    pub fn was_shared(&self) -> bool {
        self.was_shared.load(Relaxed)
    }
}
