//! Bytes by key, from any of three places, within the same limits of size and time.

use std::time::Duration;

use crate::error::{Failure, Result};

mod bucket;
mod folder;
mod object;
mod sample;

pub use bucket::Bucket;
pub use folder::Folder;
pub use object::Fetched;

/// For one read or listing, with its retries. A call waits for five at most, so a slow store is
/// reported as a storage fault before the tool's own 60 seconds are up.
const TIME_LIMIT: Duration = Duration::from_secs(10);

pub enum Store {
    Bucket(Bucket),
    Folder(Folder),
    Sample,
}

impl Store {
    /// What messages call this store. Callers are not told where it is.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Bucket(_) => "the bucket",
            Self::Folder(_) => "the folder",
            Self::Sample => "the fictional sample data",
        }
    }

    /// The object at `key`, unless it still has `known_etag`.
    pub async fn fetch(&self, key: &str, known_etag: Option<&str>) -> Result<Fetched> {
        let file = match self {
            Self::Bucket(bucket) => return in_time(bucket.fetch(key, known_etag)).await,
            Self::Folder(folder) => in_time(folder.get(key)).await?,
            Self::Sample => sample::get(key),
        };
        Ok(Fetched::of_file(file, known_etag))
    }

    /// The names of the objects directly under `prefix`, which ends in `/`, in any order.
    pub async fn list(&self, prefix: &str) -> Result<Vec<String>> {
        match self {
            Self::Bucket(bucket) => in_time(bucket.list(prefix)).await,
            Self::Folder(folder) => in_time(folder.list(prefix)).await,
            Self::Sample => Ok(sample::list(prefix)),
        }
    }

    /// Fails if the store itself is missing, where [`Self::fetch`] may not have noticed.
    pub async fn require_exists(&self) -> Result<()> {
        match self {
            Self::Bucket(bucket) => in_time(bucket.require_exists()).await,
            Self::Folder(_) | Self::Sample => Ok(()),
        }
    }
}

async fn in_time<T>(operation: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Failure::storage(format!("it did not answer within {TIME_LIMIT:?}"));
    let finished = tokio::time::timeout(TIME_LIMIT, operation).await;
    finished.map_err(late)?
}
