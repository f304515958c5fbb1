//! The queue of a function with a `concurrency`.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use tokio::sync::{Mutex, Notify};

/// Unlike a semaphore it has no limit of its own, so that a refresh can lower the limit while calls
/// are running.
#[derive(Default)]
pub struct Semaphore {
    running: AtomicUsize,
    /// First come, first served. Only its holder waits for `freed`, or adds to `running`.
    queue: Mutex<()>,
    freed: Notify,
}

/// One running call, until it is dropped.
pub struct ConcurrencyPermit(Arc<Semaphore>);

impl Semaphore {
    /// Waits until fewer than `limit` calls are running.
    pub async fn acquire(self: &Arc<Self>, limit: usize) -> ConcurrencyPermit {
        let _first = self.queue.lock().await;
        while self.running.load(SeqCst) >= limit {
            self.freed.notified().await;
        }
        self.running.fetch_add(1, SeqCst);
        ConcurrencyPermit(self.clone())
    }
}

impl Drop for ConcurrencyPermit {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, SeqCst);
        self.0.freed.notify_one();
    }
}
