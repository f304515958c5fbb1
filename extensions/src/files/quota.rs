//! Each owner's quota, and the sweep of what has expired. Both work from the markers alone.
//!
//! A writer first writes its marker and then lists its owner's. Of two writers on different replicas, at
//! least one therefore sees the other, so together they never pass the quota. Near the limit, both may be
//! refused. Writers in one process take turns, so among them that does not happen.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
};

use futures_util::TryStreamExt;
use object_store::{ObjectStoreExt, PutPayload, path::Path};
use tokio::sync::Mutex as AsyncMutex;
use toolrack_core::util::lock;

use super::{
    error::FileError,
    format::{Id, Marker, now},
    storage::Storage,
};

const MARKERS: &str = "quota";
/// Each write lists its owner's markers, so their number must be bounded.
const MAX_FILES_PER_OWNER: u64 = 10_000;
/// A process that ends before its first sweep, as `call` does, still deletes more than it adds.
const MAX_SWEPT_BY_A_WRITE: usize = 4;

pub(super) struct Quota {
    max_bytes: u64,
    /// The lock of each owner who is reserving now.
    locks: Mutex<HashMap<Id, Weak<AsyncMutex<()>>>>,
}

fn markers_of(owner: &Id) -> Path {
    Path::from_iter([MARKERS, owner.as_str()])
}

fn marker_path(owner: &Id, marker: &Marker) -> Path {
    Path::from_iter([MARKERS, owner.as_str(), &marker.name()])
}

impl Quota {
    pub fn new(max_bytes: u64) -> Self {
        Self {
            max_bytes,
            locks: Mutex::default(),
        }
    }

    fn lock_of(&self, owner: &Id) -> Arc<AsyncMutex<()>> {
        let mut locks = lock(&self.locks);
        locks.retain(|_, it| it.strong_count() > 0);
        let own = locks.get(owner).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(owner.clone(), Arc::downgrade(&own));
        own
    }

    /// Writes `marker` if the owner has room for `needed` bytes, which are no more than the marker's.
    /// Returns how many of the marker's bytes there is room for.
    pub async fn reserve(
        &self,
        storage: &Storage,
        owner: &Id,
        marker: &Marker,
        needed: u64,
    ) -> Result<u64, FileError> {
        let turn = self.lock_of(owner).lock_owned().await;
        write_marker(storage, owner, marker).await?;
        let mut markers = list(storage, owner).await?;
        markers.remove(&marker.id);
        let now = now();
        let min_bytes = self.max_bytes / MAX_FILES_PER_OWNER;
        let charges = markers.values().filter_map(|markers| {
            let live = markers.iter().filter(|it| it.expires > now);
            live.map(|it| it.bytes.max(min_bytes)).max()
        });
        let room = charges.fold(self.max_bytes, u64::saturating_sub);
        if room < needed.max(min_bytes).max(1) {
            delete_marker(storage, owner, marker).await?;
            return Err(FileError::OverQuota(self.max_bytes));
        }
        drop(turn);
        // The next sweep reports a failure.
        let _ = delete_expired(storage, owner, markers, MAX_SWEPT_BY_A_WRITE).await;
        Ok(room.min(marker.bytes))
    }
}

/// For a marker that takes no more bytes than one that its id already has.
pub(super) async fn write_marker(
    storage: &Storage,
    owner: &Id,
    marker: &Marker,
) -> Result<(), FileError> {
    storage
        .objects
        .put(&marker_path(owner, marker), PutPayload::new())
        .await?;
    Ok(())
}

pub(super) async fn delete_marker(
    storage: &Storage,
    owner: &Id,
    marker: &Marker,
) -> Result<(), FileError> {
    storage.delete(&marker_path(owner, marker)).await
}

/// Deletes an id's files, and then the markers through which a sweep would find them.
pub(super) async fn delete(
    storage: &Storage,
    owner: &Id,
    id: &Id,
    markers: &[Marker],
) -> Result<(), FileError> {
    storage.delete_files(id).await?;
    for marker in markers {
        delete_marker(storage, owner, marker).await?;
    }
    Ok(())
}

async fn list(storage: &Storage, owner: &Id) -> Result<HashMap<Id, Vec<Marker>>, FileError> {
    let mut by_id: HashMap<_, Vec<_>> = HashMap::new();
    let mut objects = storage.objects.list(Some(&markers_of(owner)));
    while let Some(object) = objects.try_next().await? {
        if let Some(marker) = object.location.filename().and_then(Marker::parse) {
            by_id.entry(marker.id.clone()).or_default().push(marker);
        }
    }
    Ok(by_id)
}

/// Goes on after a failure, so that one object that cannot be deleted does not keep the others.
async fn delete_expired(
    storage: &Storage,
    owner: &Id,
    markers: HashMap<Id, Vec<Marker>>,
    max_ids: usize,
) -> Result<(), FileError> {
    let now = now();
    let mut result = Ok(());
    let mut expired: Vec<_> = markers.into_iter().collect();
    expired.retain(|(_, markers)| markers.iter().all(|it| it.expires <= now));
    expired.truncate(max_ids);
    for (id, markers) in expired {
        result = result.and(delete(storage, owner, &id, &markers).await);
    }
    result
}

/// Deletes all that has expired. Replicas may sweep at the same time.
pub(super) async fn sweep(storage: &Storage) -> Result<(), FileError> {
    let folders = storage
        .objects
        .list_with_delimiter(Some(&MARKERS.into()))
        .await?;
    let mut result = Ok(());
    for folder in folders.common_prefixes {
        if let Some(owner) = folder.filename().and_then(Id::parse) {
            let markers = list(storage, &owner).await?;
            result = result.and(delete_expired(storage, &owner, markers, usize::MAX).await);
        }
    }
    result
}
