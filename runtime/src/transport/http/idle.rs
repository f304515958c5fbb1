//! Lets a connection give way when the server has no room for a new one.
//!
//! | State | From | Gives way |
//! |---|---|---|
//! | Idle | Its last reply has been written, until the headers of its next request are complete | First, the oldest first |
//! | Stalled | Its client keeps the server waiting, for a request's body or to take a reply | If none is idle |
//! | Busy | Anything else | Never |
//!
//! Either the connection leaves the first two states, or the accept loop ends it, and one atomic value
//! decides which. So no handler starts on a connection that is about to be closed.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::task::JoinHandle;
use toolrack_core::platform::CoarseInstant;

/// A new connection has this long to send its request before it may have to give way.
const FIRST_REQUEST_GRACE: Duration = Duration::from_millis(500);
/// The same for a stalled one.
const STALL_GRACE: Duration = Duration::from_secs(1);

const BUSY: u64 = u64::MAX;
const EVICTED: u64 = u64::MAX - 1;
/// Added to a time, so that every stalled connection sorts after every idle one.
const STALLED: u64 = 1 << 62;

/// `BUSY`, `EVICTED`, or the time from which the connection may have to give way.
pub(super) struct IdleState(AtomicU64);

impl IdleState {
    pub fn new() -> Arc<Self> {
        let end_of_grace = CoarseInstant::now().ticks_after(FIRST_REQUEST_GRACE);
        Arc::new(Self(AtomicU64::new(end_of_grace)))
    }

    /// Returns false if the connection has been evicted, and must do nothing more.
    pub fn set_busy(&self) -> bool {
        let busy = |state| (state != EVICTED).then_some(BUSY);
        self.0.fetch_update(Relaxed, Relaxed, busy).is_ok()
    }

    pub fn set_idle(&self) {
        self.leave_busy(|| CoarseInstant::now().ticks());
    }

    pub fn set_stalled(&self, since: CoarseInstant) {
        self.leave_busy(|| STALLED | since.ticks_after(STALL_GRACE));
    }

    /// Only the connection changes a busy state, so this needs no compare-and-swap.
    fn leave_busy(&self, state: impl FnOnce() -> u64) {
        if self.0.load(Relaxed) == BUSY {
            self.0.store(state(), Relaxed);
        }
    }
}

/// The connections that are being served, and some that have ended.
#[derive(Default)]
pub(super) struct Connections(Vec<(Arc<IdleState>, JoinHandle<()>)>);

impl Connections {
    pub fn add(&mut self, state: Arc<IdleState>, task: JoinHandle<()>) {
        if self.0.len() == self.0.capacity() {
            self.forget_ended();
            // So that the next sweep is as many additions away as it has entries to look at.
            self.0.reserve(self.0.len());
        }
        self.0.push((state, task));
    }

    /// Closes the connection that is first to give way, if there is one, and waits until it is gone.
    pub async fn evict_one(&mut self) {
        self.forget_ended();
        let now = CoarseInstant::now().ticks();
        loop {
            let states = self.0.iter().map(|(state, _)| state.0.load(Relaxed));
            let due = states.zip(0..).filter(|(state, _)| state & !STALLED <= now);
            let Some((seen, index)) = due.min() else {
                return;
            };
            let (state, _) = &self.0[index];
            if state
                .0
                .compare_exchange(seen, EVICTED, Relaxed, Relaxed)
                .is_ok()
            {
                let (_, task) = self.0.remove(index);
                task.abort();
                let _ = task.await;
                return;
            }
        }
    }

    fn forget_ended(&mut self) {
        self.0.retain(|(_, task)| !task.is_finished());
    }
}
