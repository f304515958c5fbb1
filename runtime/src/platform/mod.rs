//! Clocks, timers and tasks that work on every target.
//!
//! Natively these are Tokio's own. On WebAssembly, where Tokio's and the standard library's panic,
//! they run on JavaScript's event loop. A tool that uses them has one source for both.
//!
//! ```
//! use std::time::Duration;
//! use toolrack::platform::{sleep, timeout};
//!
//! # #[tokio::main] async fn main() {
//! let slow = sleep(Duration::from_secs(3600));
//! assert!(timeout(Duration::from_millis(1), slow).await.is_err());
//! # }
//! ```

mod guard;
#[cfg_attr(target_family = "wasm", path = "wasm/mod.rs")]
#[cfg_attr(not(target_family = "wasm"), path = "native/mod.rs")]
mod target;
mod timer;

use std::{
    pin::Pin,
    sync::{Mutex, MutexGuard, PoisonError},
};

pub(crate) use guard::{Panicked, catch_panic};
pub use target::*;
pub(crate) use timer::{before, until};

/// A panic is reported where it happens, and must not fail every later call too.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// As `Box::pin`, which would build a large future on the stack and then copy all of it.
pub(crate) fn pin_in_place<F>(make: impl FnOnce() -> F) -> Pin<Box<F>> {
    Box::into_pin(Box::write(Box::new_uninit(), make()))
}

/// A number that cannot be guessed.
pub(crate) fn random() -> u64 {
    getrandom::u64().expect("the operating system gives random numbers")
}
