//! Keeps the runtime serving while a tool blocks one of its workers.
//!
//! Only one Tokio worker at a time waits for I/O and timers. If it wakes up for a task that then
//! blocks, the other workers stay parked and no connection is served (tokio-rs/tokio#4730). The
//! watchdog is a thread that spawns an empty task at each tick. That wakes a parked worker, which
//! takes over the wait for I/O.
//!
//! It ticks only while some worker is awake, so an idle server uses no CPU.

use std::{
    io,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread::Thread,
    time::Duration,
};

use futures_util::FutureExt;
use tokio::runtime::{Builder, Runtime};
use toolrack_core::platform::try_spawn_thread;

const TICK: Duration = Duration::from_millis(25);

#[derive(Default)]
struct Watchdog {
    parked_workers: AtomicUsize,
    thread: OnceLock<Thread>,
}

/// Builds a runtime with a watchdog, which lasts as long as the process.
pub(super) fn build_runtime(builder: &mut Builder) -> io::Result<Runtime> {
    let watchdog: &Watchdog = Box::leak(Box::default());
    builder.on_thread_park(|| {
        watchdog.parked_workers.fetch_add(1, SeqCst);
    });
    builder.on_thread_unpark(|| {
        watchdog.parked_workers.fetch_sub(1, SeqCst);
        if let Some(thread) = watchdog.thread.get() {
            thread.unpark();
        }
    });
    let runtime = builder.build()?;
    let handle = runtime.handle().clone();
    let workers = handle.metrics().num_workers();
    let watch = move || {
        loop {
            std::thread::sleep(TICK);
            if watchdog.parked_workers.load(SeqCst) < workers {
                handle.spawn(async {}.boxed());
            } else {
                std::thread::park();
            }
        }
    };
    // A single worker has no other to wake. A server also works if the system refuses the thread.
    if workers > 1
        && let Some(thread) = try_spawn_thread("toolrack-watch", watch)
    {
        watchdog.thread.get_or_init(|| thread);
    }
    Ok(runtime)
}
