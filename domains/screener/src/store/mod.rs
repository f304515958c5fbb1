//! Bytes by key, wherever they are, within the same limits of size and time.

use std::time::Duration;

use crate::error::{Failure, Result};

#[cfg(target_family = "wasm")]
mod binding;
#[cfg(not(target_family = "wasm"))]
mod native;
mod object;
mod sample;

#[cfg(target_family = "wasm")]
pub use binding::{Settings, Source};
#[cfg(not(target_family = "wasm"))]
pub use native::{Settings, Source};
pub use object::Fetched;

/// For one read or listing, with its retries. A call waits for five at most, so a slow store is
/// reported as a storage fault before the tool's own 60 seconds are up.
const TIME_LIMIT: Duration = Duration::from_secs(10);

pub enum Store {
    Source(Source),
    Sample,
}

impl Store {
    /// What messages call this store. Callers are not told where it is.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Source(source) => source.name(),
            Self::Sample => "the fictional sample data",
        }
    }

    /// The object at `key`, unless it still has `known_etag`.
    pub async fn fetch(&self, key: &str, known_etag: Option<&str>) -> Result<Fetched> {
        match self {
            Self::Source(source) => in_time(source.fetch(key, known_etag)).await,
            Self::Sample => Ok(Fetched::of_file(sample::get(key), known_etag)),
        }
    }

    /// The names of the objects directly under `prefix`, which ends in `/`, in any order.
    pub async fn list(&self, prefix: &str) -> Result<Vec<String>> {
        match self {
            Self::Source(source) => in_time(source.list(prefix)).await,
            Self::Sample => Ok(sample::list(prefix)),
        }
    }

    /// Fails if the store itself is missing, where [`Self::fetch`] may not have noticed.
    pub async fn require_exists(&self) -> Result<()> {
        match self {
            Self::Source(source) => in_time(source.require_exists()).await,
            Self::Sample => Ok(()),
        }
    }
}

async fn in_time<T>(operation: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Failure::storage(format!("it did not answer within {TIME_LIMIT:?}"));
    let finished = toolrack::platform::timeout(TIME_LIMIT, operation).await;
    finished.map_err(late)?
}
