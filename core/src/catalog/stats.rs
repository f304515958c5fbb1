//! What the server remembers about a function from one refresh to the next.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicU8, Ordering::Relaxed},
};

use super::semaphore::Semaphore;

#[derive(Default)]
pub struct FunctionState {
    /// A bit for each [`AuthorWarning`] that has been logged.
    warnings: AtomicU8,
    /// Counts the calls that are running, if it has a `concurrency`.
    pub semaphore: OnceLock<Arc<Semaphore>>,
}

/// What a function's author is told once.
pub enum AuthorWarning {
    BlocksItsThread,
    ReturnsUnsafeInteger,
}

impl FunctionState {
    pub fn should_warn(&self, warning: AuthorWarning) -> bool {
        let bit = 1 << warning as u8;
        self.warnings.fetch_or(bit, Relaxed) & bit == 0
    }
}
