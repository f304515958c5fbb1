//! The files that a server is made from, and whether they have changed.
//!
//! The watcher only says when to look. A comparison of modification times then decides, so that a
//! file which the server itself writes starts no build, and a request that follows a save cannot
//! overtake the watcher's event.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use anyhow::{Context, Result};
use notify::{Config, EventKindMask, PathOp, RecommendedWatcher, Watcher};
use tokio::sync::Notify;
use walkdir::{DirEntry, WalkDir};

use super::log;

/// Where to look.
#[derive(Default)]
pub struct Inputs {
    /// These need not exist.
    pub files: BTreeSet<PathBuf>,
    /// Each Rust file in these counts, since a build that fails does not say which it has read.
    pub source_folders: BTreeSet<PathBuf>,
    /// The files and folders that the last good build has read.
    pub listed: BTreeSet<PathBuf>,
}

impl Inputs {
    /// Adds the files of the package and the workspace that `path` is in.
    pub fn add_manifests_above(&mut self, path: &Path) {
        for folder in path
            .ancestors()
            .filter(|it| it.join("Cargo.toml").is_file())
        {
            let names = ["Cargo.toml", "Cargo.lock", "build.rs", ".cargo/config.toml"];
            self.files.extend(names.map(|name| folder.join(name)));
        }
    }

    fn scan(&self) -> Snapshot {
        let mut snapshot = Snapshot::default();
        for folder in &self.source_folders {
            snapshot.add_folder(folder, |file| file.extension() == Some(OsStr::new("rs")));
        }
        for path in self.files.iter().chain(&self.listed) {
            if snapshot.files.contains_key(path) {
                continue;
            }
            if path.is_dir() {
                snapshot.add_folder(path, |_| true);
                continue;
            }
            snapshot.add_file(path);
            // Editors save by replacing a file, which only a watch on its folder outlasts.
            let folder = path.parent().filter(|folder| folder.is_dir());
            snapshot.folders.extend(folder.map(Path::to_owned));
        }
        snapshot
    }
}

#[derive(Default, PartialEq)]
struct Snapshot {
    files: BTreeMap<PathBuf, Stamp>,
    folders: BTreeSet<PathBuf>,
}

/// A file's modification time and length.
pub type Stamp = (SystemTime, u64);

pub fn stamp(file: &Path) -> Option<Stamp> {
    let metadata = fs::metadata(file).ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

impl Snapshot {
    fn add_file(&mut self, file: &Path) {
        self.files
            .extend(stamp(file).map(|stamp| (file.to_owned(), stamp)));
    }

    /// Leaves out hidden files, and Cargo's target folder, which it marks as a cache.
    fn add_folder(&mut self, folder: &Path, counts: fn(&Path) -> bool) {
        let is_wanted = |entry: &DirEntry| {
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            let is_cache = entry.file_type().is_dir() && entry.path().join("CACHEDIR.TAG").exists();
            entry.depth() == 0 || !(is_hidden || is_cache)
        };
        let entries = WalkDir::new(folder).into_iter().filter_entry(is_wanted);
        for entry in entries.flatten() {
            if entry.file_type().is_dir() {
                self.folders.insert(entry.into_path());
            } else if counts(entry.path()) {
                self.add_file(entry.path());
            }
        }
    }
}

pub struct Sources {
    pub inputs: Inputs,
    seen: Snapshot,
    watcher: RecommendedWatcher,
    event: Arc<Notify>,
}

impl Sources {
    pub fn new(inputs: Inputs) -> Result<Self> {
        let event = Arc::new(Notify::new());
        let sender = event.clone();
        // This leaves out reads, of which each scan would cause more.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = RecommendedWatcher::new(move |_| sender.notify_one(), config)
            .context("cannot watch for changes")?;
        Ok(Self {
            inputs,
            seen: Snapshot::default(),
            watcher,
            event,
        })
    }

    /// Resolves when something may have changed.
    pub async fn event(&self) {
        self.event.notified().await;
    }

    /// Whether a file has changed since the last call.
    pub fn have_changed(&mut self) -> bool {
        let now = self.inputs.scan();
        let have_changed = now.files != self.seen.files;
        self.remember(now);
        have_changed
    }

    /// Whether a file has changed during a build. Files that the build has made known have no
    /// earlier stamp, so they are judged by the time at which it `began`.
    pub fn have_changed_since(&mut self, began: SystemTime) -> bool {
        let now = self.inputs.scan();
        let during = began..=SystemTime::now();
        let has_changed = |(file, stamp): (&PathBuf, &Stamp)| match self.seen.files.get(file) {
            Some(before) => before != stamp,
            None => during.contains(&stamp.0),
        };
        let have_changed =
            now.files.iter().any(has_changed) || self.seen.files.keys().any(|file| !file.exists());
        self.remember(now);
        have_changed
    }

    /// Watches each folder by itself, since a recursive watch on a package would cover `target`.
    fn remember(&mut self, now: Snapshot) {
        if now == self.seen {
            return;
        }
        // Those that were watched before are included, since they may have been deleted and made again.
        let watches = now.folders.iter().map(PathOp::watch_non_recursive);
        if let Err(error) = self.watcher.update_paths(watches.collect()) {
            log::line(&format!(
                "warning: {error}; some changes are noticed only at the next request"
            ));
        }
        self.seen = now;
    }
}
