//! The [`FromCall`](super::FromCall) values of one call.

use std::{
    any::{Any, TypeId},
    sync::{Arc, Mutex},
};

use tokio::sync::OnceCell;

use crate::{api::error::ToolError, util::lock};

/// Holds one type's value once it is built, or the expected error that its `from_call` returned.
pub(super) type CacheEntry = Arc<OnceCell<Result<Arc<dyn Any + Send + Sync>, ToolError>>>;

/// Lets each `FromCall` type be built once for a call. It holds `None` after the call has ended.
pub struct FromCallCache(Mutex<Option<Vec<(TypeId, CacheEntry)>>>);

impl Default for FromCallCache {
    fn default() -> Self {
        Self(Mutex::new(Some(Vec::new())))
    }
}

impl FromCallCache {
    /// After the call has ended, each entry is a new one that the cache does not keep.
    pub(super) fn entry(&self, wanted: TypeId) -> CacheEntry {
        let mut entries = lock(&self.0);
        if let Some((_, entry)) = entries.iter().flatten().find(|(id, _)| *id == wanted) {
            return entry.clone();
        }
        let entry = CacheEntry::default();
        if let Some(entries) = &mut *entries {
            entries.push((wanted, entry.clone()));
        }
        entry
    }

    /// Drops the values when the call ends. A value that holds the call's context would otherwise
    /// form a cycle with it, and never be dropped.
    pub fn release(&self) {
        let entries = lock(&self.0).take();
        // The user's destructors run here, after the lock has been released.
        drop(entries);
    }
}
