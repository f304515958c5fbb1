//! Keeps the runtime going while a tool blocks one of its workers.
//!
//! One tokio worker at a time waits for I/O and timers. If the task that it wakes up for then
//! blocks, the others sleep on, and nobody takes its place (tokio-rs/tokio#4730). Spawning an empty
//! task from outside wakes one, which does.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread::{self, Thread},
    time::Duration,
};

use futures_util::FutureExt;
use tokio::runtime::{Handle, RuntimeFlavor};

use super::threads::try_spawn_thread;

const TICK: Duration = Duration::from_millis(25);

pub struct Watchdog {
    shared: Arc<Shared>,
    thread: OnceLock<Option<Thread>>,
}

struct Shared {
    is_awake: AtomicBool,
    is_needed: Box<dyn Fn() -> bool + Send + Sync>,
}

impl Watchdog {
    /// It ticks only while `is_needed`, so an idle server sleeps.
    pub fn new(is_needed: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self {
            shared: Arc::new(Shared {
                is_awake: AtomicBool::new(false),
                is_needed: Box::new(is_needed),
            }),
            thread: OnceLock::new(),
        }
    }

    /// Call it on the runtime, whenever `is_needed` comes to hold.
    pub fn wake(&self) {
        if self.shared.is_awake.load(SeqCst) {
            return;
        }
        self.shared.is_awake.store(true, SeqCst);
        if let Some(thread) = self.thread.get_or_init(|| self.start()) {
            thread.unpark();
        }
    }

    fn start(&self) -> Option<Thread> {
        let runtime = Handle::try_current().ok()?;
        if runtime.runtime_flavor() != RuntimeFlavor::MultiThread
            || runtime.metrics().num_workers() == 1
        {
            return None;
        }
        let shared = Arc::downgrade(&self.shared);
        let watch = move || {
            while let Some(shared) = shared.upgrade() {
                thread::sleep(TICK);
                shared.is_awake.store(false, SeqCst);
                if (shared.is_needed)() {
                    shared.is_awake.store(true, SeqCst);
                    runtime.spawn(async {}.boxed());
                } else {
                    drop(shared);
                    thread::park_timeout(Duration::from_secs(60));
                }
            }
        };
        try_spawn_thread("watchdog", watch)
    }
}
