//! Timers, locks, random numbers and threads.

mod guard;
mod timer;
mod watchdog;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use guard::{Panicked, catch_panic};
pub(crate) use timer::{before, until};
pub(crate) use watchdog::Watchdog;

/// A panic is reported where it happens, and must not fail every later call too.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A number that cannot be guessed.
pub(crate) fn random() -> u64 {
    getrandom::u64().expect("the operating system gives random numbers")
}
