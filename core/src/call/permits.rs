//! The room that a call takes up: its slot among the calls in flight, and its `concurrency` turn.
//!
//! A thread cannot be stopped, so a plain `fn` shares both, and keeps them after its call has timed
//! out or been cancelled. A context holds neither, however long a task keeps it.

use std::sync::{
    Arc, Mutex, OnceLock, Weak,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use super::limits::Permit;
use crate::{
    catalog::{ConcurrencyPermit, Function},
    util::lock,
};

pub(super) struct CallPermits {
    /// The slot, until it is shared; and from then on.
    slot: Mutex<(Option<Permit>, Option<Arc<Permit>>)>,
    turn: OnceLock<Weak<ConcurrencyPermit>>,
    was_shared: AtomicBool,
}

impl CallPermits {
    pub fn new(slot: Permit) -> Self {
        Self {
            slot: Mutex::new((Some(slot), None)),
            turn: OnceLock::new(),
            was_shared: AtomicBool::new(false),
        }
    }

    pub fn leave(&self) {
        *lock(&self.slot) = (None, None);
    }

    pub async fn wait_for_turn(&self, function: &Function, limit: usize) -> Arc<ConcurrencyPermit> {
        let semaphore = function.stats.semaphore.get_or_init(Arc::default);
        let turn = Arc::new(semaphore.take(limit).await);
        self.turn.get_or_init(|| Arc::downgrade(&turn));
        turn
    }

    pub fn has_had_turn(&self) -> bool {
        self.turn.get().is_some()
    }

    /// A share of both.
    pub fn keep(&self) -> Box<dyn Send> {
        self.was_shared.store(true, Relaxed);
        let (own, shared) = &mut *lock(&self.slot);
        *shared = own.take().map(Arc::new).or(shared.take());
        Box::new((self.turn.get().and_then(Weak::upgrade), shared.clone()))
    }

    /// Whether the function went to a thread.
    pub fn was_shared(&self) -> bool {
        self.was_shared.load(Relaxed)
    }
}
