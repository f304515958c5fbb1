//! Notices when a file that the gateway has read changes.
//!
//! The files are polled, because a watch is lost when an editor or Kubernetes replaces a file, and
//! is not offered on every mounted volume.

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
    time::SystemTime,
};

/// A file's time and size. It is `None` for a missing file, and for a pipe, which cannot be read
/// again.
pub(crate) type Version = Option<(SystemTime, u64)>;

/// The files that one reading of the gateway file has used.
#[derive(Clone, Default)]
pub(crate) struct WatchedFiles(RefCell<Vec<(PathBuf, Version)>>);

impl WatchedFiles {
    /// Call it before the file is read, so that a write in between counts as a change.
    pub fn add(&self, path: &Path) -> Version {
        let version = version_of(path);
        self.0.borrow_mut().push((path.to_owned(), version));
        version
    }

    pub fn have_changed(&self) -> bool {
        (self.0.borrow().iter()).any(|(path, version)| version_of(path) != *version)
    }
}

fn version_of(path: &Path) -> Version {
    let metadata = path.metadata().ok().filter(|it| it.is_file())?;
    Some((metadata.modified().ok()?, metadata.len()))
}
