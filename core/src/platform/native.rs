//! An operating system, with Tokio. `wasm` has the same names.

#[doc(hidden)]
pub use std::env::vars_os as environment;
use std::{
    sync::mpsc,
    thread::{Builder, Thread},
    time::{Duration, SystemTime},
};

use futures_util::FutureExt;
#[doc(hidden)]
pub use linkme;
use tokio::runtime::RuntimeFlavor;
#[doc(hidden)]
pub use tokio::{
    runtime::Handle,
    task::coop::{consume_budget, unconstrained},
};
#[doc(no_inline)]
pub use tokio::{
    task::{JoinError, JoinHandle, spawn, spawn_blocking},
    time::{Instant, Sleep, error::Elapsed, sleep, sleep_until, timeout, timeout_at},
};

/// `Send`, except on WebAssembly, which has one thread, and where every type implements it.
// It is not a re-export of `Send`, because that would replace the word `Send` in every message of
// the compiler.
pub trait MaybeSend: Send {}

impl<T: Send + ?Sized> MaybeSend for T {}

/// A function's future, with its type erased.
#[doc(hidden)]
pub type AnyFuture<'a, T> = dyn Future<Output = T> + Send + 'a;

/// Makes a future `Send` on WebAssembly, where those that wait on JavaScript are not. Natively it
/// does nothing.
#[inline(always)]
pub fn assume_send<F: Future>(future: F) -> F {
    future
}

/// The date and time.
#[inline]
pub fn now() -> SystemTime {
    SystemTime::now()
}

/// Runs `work` from a `Drop`. Where other threads can run it, this waits for it, for at most
/// `timeout`.
#[doc(hidden)]
pub fn run_at_exit(
    runtime: Handle,
    work: impl Future<Output = ()> + Send + 'static,
    timeout: Duration,
) {
    if runtime.runtime_flavor() == RuntimeFlavor::CurrentThread {
        return drop(runtime.spawn(work.boxed()));
    }
    let (done, finished) = mpsc::channel();
    spawn_thread("toolrack-exit", move || {
        runtime.block_on(work);
        let _ = done.send(());
    });
    let _ = finished.recv_timeout(timeout);
}

/// The end of the error that says that a 2025 client's message "could reach another ...". It names
/// what the other process is on this target, and what to do.
pub(crate) const UNREACHABLE_REPLICA: &str =
    "replica. Set MCP_STORE_URL on the server, or use a client of MCP 2026-07-28";

/// Starts a thread that nobody joins, and that the server cannot do without.
#[doc(hidden)]
pub fn spawn_thread(name: &str, work: impl FnOnce() + Send + 'static) {
    try_spawn_thread(name, work).expect("the operating system gives threads");
}

/// `None` if the system refuses another thread.
#[doc(hidden)]
pub fn try_spawn_thread(name: &str, work: impl FnOnce() + Send + 'static) -> Option<Thread> {
    // With its type erased, the standard library's part is compiled once.
    let work: Box<dyn FnOnce() + Send> = Box::new(work);
    let spawned = Builder::new().name(name.to_owned()).spawn(work).ok()?;
    Some(spawned.thread().clone())
}
