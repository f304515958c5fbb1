//! What the server remembers about a function from one refresh to the next.

use std::{
    any::Any,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

use tokio::sync::{Mutex, Notify};

/// The state of a function that is kept across refreshes.
#[derive(Default)]
pub struct FunctionState {
    /// Each of these two warnings for the function's author is logged only once.
    pub has_warned_of_blocking: AtomicBool,
    pub has_warned_of_integer: AtomicBool,
    /// Counts the calls that are running, if it has a `concurrency`.
    pub semaphore: OnceLock<Arc<Semaphore>>,
    pub data: TypeMap,
}

/// One value of each type, in a linked list that only grows, so that reading it takes no lock.
#[derive(Default)]
pub struct TypeMap(OnceLock<(Box<dyn Any + Send + Sync>, Box<TypeMap>)>);

impl TypeMap {
    pub fn get_or_default<T: Default + Send + Sync + 'static>(&self) -> &T {
        let (first, rest) = (self.0).get_or_init(|| (Box::new(T::default()), Box::default()));
        first
            .downcast_ref()
            .unwrap_or_else(|| rest.get_or_default())
    }
}

/// Limits the running calls of a function with a `concurrency`. Unlike tokio's semaphore, it is
/// given the limit on each `acquire`, so that a refresh can lower the limit while calls are
/// running.
#[derive(Default)]
pub struct Semaphore {
    running: AtomicUsize,
    /// Serves the waiters in order of arrival. Only its holder waits for `freed` or adds to
    /// `running`.
    queue: Mutex<()>,
    freed: Notify,
}

/// Counts one call as running until it is dropped.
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
