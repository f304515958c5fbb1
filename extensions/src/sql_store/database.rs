//! One database, with a pool for each kind of work, so that none waits behind another.

use std::sync::Arc;

use super::{backend::Backend, pool::Pool};

pub(super) const MAX_READERS: usize = 3;

pub(super) struct Database {
    pub backend: Arc<dyn Backend>,
    pub readers: Pool,
    pub writers: Pool,
    /// For the renewal of leases alone.
    pub renewer: Pool,
}

impl Database {
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        Self {
            readers: Pool::new(backend.clone(), MAX_READERS, false),
            writers: Pool::new(backend.clone(), backend.dialect().max_writers, true),
            renewer: Pool::new(backend.clone(), 1, true),
            backend,
        }
    }
}
