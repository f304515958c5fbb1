//! What the server remembers about a function from one refresh to the next.

use std::{
    any::Any,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU8, Ordering::Relaxed},
    },
};

use super::semaphore::Semaphore;

#[derive(Default)]
pub struct FunctionState {
    /// A bit for each [`AuthorWarning`] that has been logged.
    warnings: AtomicU8,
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
