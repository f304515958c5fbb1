//! The one reader of the whole log in each process, which passes new entries on to its subscribers.
//!
//! It reads only while it has an [`Inbox`], so the store's work does not grow with their number. It never
//! waits for one. It keeps the newest entries, and an inbox only points at those. A subscriber who falls
//! further behind than that, or whose entries were dropped before the feed read them, has lost track and
//! reads the store again.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use tokio::sync::Notify;
use toolrack_core::{
    platform::{consume_budget, sleep, timeout},
    store::{LogPage, LogQuery, StoreError, Topic},
    util::lock,
};

use super::{format::Entry, log::EventLog};

/// How often to look for what other processes have appended. This process's appends are seen at once.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// The same while the store is down, or if it is not shared.
const SLOW_POLL_INTERVAL: Duration = Duration::from_secs(1);
const MAX_PAGE_ENTRIES: usize = 2048;
const MAX_PAGE_BYTES: u64 = 2 << 20;
const MAX_RECENT_BYTES: usize = 8 << 20;
const MAX_INBOX_ENTRIES: usize = 4096;

pub(super) struct Feed {
    pub log: EventLog,
    state: Mutex<State>,
    wake: Notify,
}

#[derive(Default)]
struct State {
    inboxes: HashMap<u64, InboxState>,
    by_topic: HashMap<Topic, Vec<u64>>,
    last_id: u64,
    /// `None` while it reads nothing.
    progress: Option<Progress>,
    recent: VecDeque<Arc<Entry>>,
    recent_bytes: usize,
}

#[derive(Clone, Copy)]
struct Progress {
    /// Every entry after `since` and up to `position` has been passed on.
    since: u64,
    position: u64,
    /// The store's time when there was last nothing more to read.
    time: u64,
}

#[derive(Default)]
struct InboxState {
    entries: VecDeque<Weak<Entry>>,
    has_lost_track: bool,
    /// Whether its subscriber has read all that came before its entries.
    has_joined: bool,
    changed: Arc<Notify>,
}

impl InboxState {
    fn lose_track(&mut self) {
        self.entries = VecDeque::new();
        self.has_lost_track = true;
        self.changed.notify_one();
    }
}

impl Feed {
    pub fn new(log: EventLog) -> Self {
        Self {
            log,
            state: Mutex::default(),
            wake: Notify::new(),
        }
    }

    pub async fn append(&self, topic: Topic, body: &[u8]) -> Result<(), StoreError> {
        let log = self.log.inner();
        log.append(topic, body.into(), self.log.limits).await?;
        self.wake.notify_one();
        // An append in memory never waits, and readers must keep up with a burst.
        consume_budget().await;
        Ok(())
    }

    pub fn inbox(self: &Arc<Self>, topics: Vec<Topic>) -> Inbox {
        let mut state = lock(&self.state);
        state.last_id += 1;
        let id = state.last_id;
        for topic in &topics {
            state.by_topic.entry(*topic).or_default().push(id);
        }
        let changed = state.inboxes.entry(id).or_default().changed.clone();
        Inbox {
            feed: self.clone(),
            id,
            topics,
            changed,
        }
    }

    pub async fn run(self: Arc<Self>) {
        let mut is_failing = false;
        loop {
            let Some(progress) = lock(&self.state).progress else {
                self.wake.notified().await;
                continue;
            };
            let query = LogQuery {
                topics: Vec::new(),
                after: progress.position,
                max_entries: MAX_PAGE_ENTRIES,
                max_bytes: MAX_PAGE_BYTES,
            };
            let page = match self.log.inner().read(&query).await {
                Ok(page) => page,
                Err(error) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::warn!(target: "toolrack", %error, "cannot deliver events until the store is back");
                    }
                    sleep(SLOW_POLL_INTERVAL).await;
                    continue;
                }
            };
            is_failing = false;
            lock(&self.state).pass_on(query.after, &page);
            consume_budget().await;
            if !page.has_more() {
                let is_shared = self.log.is_shared();
                let pause = if is_shared {
                    POLL_INTERVAL
                } else {
                    SLOW_POLL_INTERVAL
                };
                let _ = timeout(pause, self.wake.notified()).await;
            }
        }
    }
}

impl State {
    fn pass_on(&mut self, after: u64, page: &LogPage) {
        // The last inbox may have gone during the read, and another have started the feed elsewhere.
        let Some(progress) = self.progress.as_mut().filter(|it| it.position == after) else {
            return;
        };
        if page.dropped > after {
            progress.since = page.head;
            progress.position = page.head;
            self.inboxes.values_mut().for_each(InboxState::lose_track);
            return;
        }
        progress.position = page.entries.last().map_or(after, |it| it.position);
        if !page.has_more() {
            progress.time = page.now;
        }
        for read in &page.entries {
            let Some(ids) = self.by_topic.get(&read.topic) else {
                continue;
            };
            let entry = Arc::new(Entry::from(read));
            for id in ids {
                let inbox = self.inboxes.get_mut(id).expect("it is removed from both");
                if inbox.entries.len() == MAX_INBOX_ENTRIES {
                    inbox.lose_track();
                } else if !inbox.has_lost_track {
                    inbox.entries.push_back(Arc::downgrade(&entry));
                    if inbox.entries.len() == 1 {
                        inbox.changed.notify_one();
                    }
                }
            }
            self.recent_bytes += entry.size;
            self.recent.push_back(entry);
        }
        while self.recent_bytes > MAX_RECENT_BYTES
            && let Some(oldest) = self.recent.pop_front()
        {
            self.recent_bytes -= oldest.size;
        }
    }

    fn inbox(&mut self, id: u64) -> &mut InboxState {
        self.inboxes.get_mut(&id).expect("it is removed on drop")
    }
}

/// The new entries of some topics, for one subscriber.
pub(super) struct Inbox {
    pub feed: Arc<Feed>,
    id: u64,
    pub topics: Vec<Topic>,
    pub changed: Arc<Notify>,
}

impl Inbox {
    /// Empties it, before its subscriber reads the store.
    pub fn reset(&self) {
        let mut state = lock(&self.feed.state);
        let inbox = state.inbox(self.id);
        inbox.entries.clear();
        inbox.has_lost_track = false;
        inbox.has_joined = false;
    }

    /// Says that, since the [`reset`](Self::reset), its subscriber has read all of their entries up to
    /// `head`. The inbox takes over if it is sure to get all later ones.
    pub fn join(&self, head: u64) {
        let mut state = lock(&self.feed.state);
        let progress = state.progress.get_or_insert_with(|| {
            self.feed.wake.notify_one();
            Progress {
                since: head,
                position: head,
                time: 0,
            }
        });
        state.inbox(self.id).has_joined = progress.since <= head;
    }

    /// Takes entries that add up to about `max_bytes`, of which the first may have been read from the
    /// store already. `None` means that the subscriber must read the store.
    pub fn take(&self, max_bytes: usize) -> Option<Vec<Arc<Entry>>> {
        let mut state = lock(&self.feed.state);
        let inbox = state.inbox(self.id);
        if inbox.has_lost_track || !inbox.has_joined {
            return None;
        }
        let mut taken = Vec::new();
        let mut bytes = 0;
        while bytes < max_bytes
            && let Some(entry) = inbox.entries.pop_front()
        {
            let entry = entry.upgrade()?;
            bytes += entry.size;
            taken.push(entry);
        }
        Some(taken)
    }

    /// A time on the store's clock at which its subscriber had nothing more to read, or zero.
    pub fn idle_time(&self) -> u64 {
        let mut state = lock(&self.feed.state);
        let inbox = state.inbox(self.id);
        let is_idle = inbox.has_joined && !inbox.has_lost_track && inbox.entries.is_empty();
        state.progress.filter(|_| is_idle).map_or(0, |it| it.time)
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        let mut state = lock(&self.feed.state);
        state.inboxes.remove(&self.id);
        for topic in &self.topics {
            let ids = state.by_topic.entry(*topic).or_default();
            ids.retain(|id| *id != self.id);
            if ids.is_empty() {
                state.by_topic.remove(topic);
            }
        }
        if state.inboxes.is_empty() {
            state.progress = None;
            state.recent = VecDeque::new();
            state.recent_bytes = 0;
        }
    }
}
