//! The records that requests in this process wait for. However many wait for one, it is read once.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use tokio::sync::watch;
use toolrack_core::{store::Key, util::lock};

use super::entry::TaskEntry;

/// The most records to read in one poll, in all and of one owner. The others have their turn later.
const MAX_POLLED: usize = 1000;
const MAX_POLLED_PER_OWNER: usize = 250;

#[derive(Default)]
pub(super) struct Watchers(Mutex<Watched>);

#[derive(Default)]
struct Watched {
    by_key: HashMap<Key, Channel>,
    is_polling: bool,
    /// Orders the polls and the changes.
    clock: u64,
}

struct Channel {
    sender: watch::Sender<Option<Arc<TaskEntry>>>,
    watchers: usize,
    polled_at: u64,
    /// When the channel was made, or this process last changed the record.
    touched_at: u64,
    /// Whether some watcher may have seen something else than what the channel holds.
    is_stale: bool,
}

/// Hears of the changes of one record. Make it before reading the record, so that none is missed.
pub(super) struct Watcher {
    watchers: Arc<Watchers>,
    key: Key,
    changes: watch::Receiver<Option<Arc<TaskEntry>>>,
}

impl Watchers {
    /// Also returns whether the caller must start to poll.
    pub fn watch(self: &Arc<Self>, key: &Key) -> (Watcher, bool) {
        let mut watched = lock(&self.0);
        let now = watched.tick();
        let channel = watched
            .by_key
            .entry(key.clone())
            .or_insert_with(|| Channel {
                sender: watch::Sender::new(None),
                watchers: 0,
                polled_at: 0,
                touched_at: now,
                is_stale: true,
            });
        channel.watchers += 1;
        channel.is_stale = true;
        let watcher = Watcher {
            changes: channel.sender.subscribe(),
            watchers: self.clone(),
            key: key.clone(),
        };
        (watcher, !std::mem::replace(&mut watched.is_polling, true))
    }

    /// Passes on what this process has written. `None` is a record that is gone.
    pub fn changed(&self, key: &Key, entry: Option<&TaskEntry>) {
        let mut watched = lock(&self.0);
        let now = watched.tick();
        if let Some(channel) = watched.by_key.get_mut(key) {
            channel.touched_at = now;
            channel.sender.send_replace(entry.cloned().map(Arc::new));
        }
    }

    /// The records to read now, and the poll's time. `None` tells the poller to stop.
    pub fn due(&self) -> Option<(Vec<Key>, u64)> {
        let mut watched = lock(&self.0);
        watched.is_polling = !watched.by_key.is_empty();
        let now = watched.tick();
        let mut all: Vec<_> = watched.by_key.iter_mut().collect();
        all.sort_unstable_by_key(|(_, channel)| channel.polled_at);
        let mut by_owner = HashMap::<_, usize>::new();
        let mut due = Vec::new();
        for (key, channel) in all {
            let count = by_owner.entry(&key.owner).or_default();
            if *count < MAX_POLLED_PER_OWNER && due.len() < MAX_POLLED {
                *count += 1;
                channel.polled_at = now;
                due.push(key.clone());
            }
        }
        watched.is_polling.then_some((due, now))
    }

    /// Passes on what the poll of `time` has read, unless something newer is known.
    pub fn polled(&self, key: &Key, entry: Option<TaskEntry>, time: u64) {
        let mut watched = lock(&self.0);
        let channel = watched.by_key.get_mut(key);
        let Some(channel) = channel.filter(|channel| channel.touched_at < time) else {
            return;
        };
        let is_same = match (&*channel.sender.borrow(), &entry) {
            (Some(known), Some(entry)) => known.is_same_as(entry),
            (known, entry) => known.is_none() && entry.is_none(),
        };
        if std::mem::take(&mut channel.is_stale) || !is_same {
            channel.sender.send_replace(entry.map(Arc::new));
        }
    }
}

impl Watched {
    fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }
}

impl Watcher {
    /// The record once it may have changed, or `None` if it is gone.
    pub async fn changed(&mut self) -> Option<TaskEntry> {
        // This cannot fail, since the sender is kept for as long as there is a watcher.
        let _ = self.changes.changed().await;
        self.changes.borrow_and_update().as_deref().cloned()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let by_key = &mut lock(&self.watchers.0).by_key;
        if let Some(channel) = by_key.get_mut(&self.key) {
            channel.watchers -= 1;
            if channel.watchers == 0 {
                by_key.remove(&self.key);
            }
        }
    }
}
