//! What the server remembers about a function from one refresh to the next.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicU8, Ordering::Relaxed},
};

use super::semaphore::Semaphore;

#[derive(Default)]
pub struct FunctionState {
    /// A bit for each [`Warning`] that has been logged.
    warnings: AtomicU8,
    /// Counts the calls that are running, if it has a `concurrency`.
    pub semaphore: OnceLock<Arc<Semaphore>>,
}

/// What a function's author is told once.
pub enum Warning {
    BlocksItsThread,
    ReturnsUnsafeInteger,
}

impl FunctionState {
    pub fn is_first(&self, warning: Warning) -> bool {
        let bit = 1 << warning as u8;
        self.warnings.fetch_or(bit, Relaxed) & bit == 0
    }
}
