//! WebAssembly, on JavaScript's event loop. `native` has the same names.

#[doc(hidden)]
pub mod linkme;
mod scope;
mod task;
mod time;

use std::{convert::Infallible, ffi::OsString, time::Duration};

pub use scope::{PollHooks, Scope, fetch_permit};
use send_wrapper::SendWrapper;
#[doc(hidden)]
pub use std::convert::identity as unconstrained;
pub use task::{JoinError, JoinHandle, spawn, spawn_blocking};
pub use time::{Elapsed, Sleep, now, sleep, sleep_until, timeout, timeout_at};
pub use web_time::Instant;

/// reqwest has no redirect policy here. In a Worker, a request with this header follows no
/// redirect. The header itself is not sent.
pub const NO_REDIRECTS: &str = "toolrack-no-redirects";

/// `Send`, except on WebAssembly, which has one thread, and where every type implements it.
pub trait MaybeSend {}

impl<T: ?Sized> MaybeSend for T {}

#[doc(hidden)]
pub type AnyFuture<'a, T> = dyn Future<Output = T> + 'a;

/// Makes a future `Send` on WebAssembly, where those that wait on JavaScript are not. Natively it
/// does nothing.
pub fn assume_send<F: Future>(future: F) -> SendWrapper<F> {
    SendWrapper::new(future)
}

#[doc(hidden)]
pub fn environment() -> [(OsString, OsString); 0] {
    []
}

#[doc(hidden)]
pub async fn consume_budget() {}

#[doc(hidden)]
pub fn run_at_exit(_: Handle, work: impl Future<Output = ()> + 'static, _: Duration) {
    spawn(work);
}

/// A task belongs to the request that spawns it, so there is no runtime to remember.
#[derive(Clone)]
#[doc(hidden)]
pub struct Handle;

impl Handle {
    pub fn current() -> Self {
        Self
    }

    pub fn try_current() -> Result<Self, Infallible> {
        Ok(Self)
    }

    pub fn spawn<F: Future + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        spawn(future)
    }
}

/// Ends the message that a 2025 client could reach "another ...", with what to do about that.
pub(crate) const UNREACHABLE_REPLICA: &str = "copy of this Worker. Use a client of MCP 2026-07-28";
