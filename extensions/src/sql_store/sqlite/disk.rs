//! Keeps the store from filling its disk.
//!
//! SQLite needs room for its log even to delete a row, so a store that had taken the last byte could
//! never erase what expires.

use std::{fs, path::Path};

const MAX_RESERVE: u64 = 64 << 20;

pub(super) struct Disk {
    /// What the database and its log take now.
    pub used: u64,
    /// What they could take if nothing else grew.
    space: u64,
}

impl Disk {
    pub fn of(database: &Path) -> Self {
        let mut log = database.as_os_str().to_owned();
        log.push("-wal");
        let size = |path: &Path| fs::metadata(path).map_or(0, |file| file.len());
        let used = size(database) + size(log.as_ref());
        // If the system cannot say, SQLite finds out.
        let free = fs4::available_space(database.parent().unwrap_or(database)).unwrap_or(u64::MAX);
        let space = used.saturating_add(free);
        Self { used, space }
    }

    /// What is kept free for the log.
    pub fn reserve(&self) -> u64 {
        MAX_RESERVE.min(self.space / 2)
    }

    /// The most that the records may take.
    pub fn limit(&self) -> u64 {
        self.space - self.reserve()
    }
}
