//! The log of one process.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    future::ready,
    ops::Bound,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use super::{
    error::StoreFuture,
    log::{DROPPED_RETENTION, Log, LogEntry, LogLimits, LogPage, LogQuery, Topic},
    record::MAX_DURATION,
};
use crate::{
    platform,
    util::{lock, random},
};

/// A [`Log`] in this process's memory.
#[derive(Default)]
pub struct MemoryLog(Mutex<State>);

#[derive(Default)]
struct State {
    /// It is chosen at the first read.
    id: Option<u64>,
    /// By position, each with the time at which it expires.
    entries: BTreeMap<u64, (LogEntry, u64)>,
    topics: HashMap<Topic, TopicState>,
    /// The topics that have lost their last entry, each with the time at which it may be forgotten.
    emptied: VecDeque<(u64, Topic)>,
    bytes: u64,
    head: u64,
    dropped: u64,
}

#[derive(Default)]
struct TopicState {
    positions: VecDeque<u64>,
    bytes: u64,
    dropped: u64,
    forget_at: u64,
}

impl Log for MemoryLog {
    fn append(&self, topic: Topic, body: Arc<[u8]>, limits: LogLimits) -> StoreFuture<'_, u64> {
        Box::pin(async move { Ok(lock(&self.0).append(topic, body, limits)) })
    }

    fn read<'a>(&'a self, query: &'a LogQuery) -> StoreFuture<'a, LogPage> {
        Box::pin(ready(Ok(lock(&self.0).read(query))))
    }
}

impl State {
    fn append(&mut self, topic: Topic, body: Arc<[u8]>, limits: LogLimits) -> u64 {
        let now = self.sweep();
        self.head = now.max(self.head + 1);
        let position = self.head;
        let size = LogLimits::entry_size(&body);
        let expires_at = now + micros(limits.ttl);
        let state = self.topics.entry(topic).or_default();
        state.positions.push_back(position);
        state.bytes += size;
        state.forget_at = expires_at + micros(DROPPED_RETENTION);
        self.bytes += size;
        let entry = LogEntry {
            position,
            topic,
            body,
        };
        self.entries.insert(position, (entry, expires_at));
        while self.bytes > limits.max_bytes {
            self.trim(limits);
        }
        position
    }

    fn trim(&mut self, limits: LogLimits) {
        let goal = self.bytes.saturating_sub(limits.bytes_to_drop(self.bytes));
        let largest = self.topics.iter().max_by_key(|(_, state)| state.bytes);
        let large = largest.filter(|(_, state)| limits.is_large(state.bytes));
        let large = large.map(|(topic, _)| *topic);
        while self.bytes > goal
            && let Some(topic) = large.or_else(|| Some(self.oldest()?.0.topic))
            && self.drop_oldest(topic).is_some()
        {}
    }

    fn oldest(&self) -> Option<&(LogEntry, u64)> {
        self.entries.values().next()
    }

    fn drop_oldest(&mut self, topic: Topic) -> Option<()> {
        let state = self.topics.get_mut(&topic)?;
        let (entry, _) = self.entries.remove(&state.positions.pop_front()?)?;
        let size = LogLimits::entry_size(&entry.body);
        state.bytes -= size;
        state.dropped = entry.position;
        if state.positions.is_empty() {
            state.positions = VecDeque::new();
            self.emptied.push_back((state.forget_at, topic));
        }
        self.bytes -= size;
        self.dropped = self.dropped.max(entry.position);
        Some(())
    }

    /// Erases what has expired, and returns the time.
    fn sweep(&mut self) -> u64 {
        let since_1970 = platform::now().duration_since(SystemTime::UNIX_EPOCH);
        let now = since_1970.unwrap_or_default().as_micros() as u64;
        while let Some((entry, _)) = self.oldest().filter(|(_, expires_at)| *expires_at <= now) {
            self.drop_oldest(entry.topic);
        }
        while let Some((_, topic)) = self.emptied.pop_front_if(|(time, _)| *time <= now) {
            let state = self.topics.get(&topic);
            if state.is_some_and(|it| it.positions.is_empty() && it.forget_at <= now) {
                self.topics.remove(&topic);
            }
        }
        now
    }

    fn read(&mut self, query: &LogQuery) -> LogPage {
        let mut page = LogPage {
            now: self.sweep(),
            head: self.head,
            log_id: *self.id.get_or_insert_with(random),
            ..LogPage::default()
        };
        let mut positions = Vec::new();
        if query.topics.is_empty() {
            page.last = self.head;
            page.dropped = self.dropped;
            let later = (Bound::Excluded(query.after), Bound::Unbounded);
            let later = self.entries.range(later).map(|(position, _)| *position);
            positions.extend(later.take(query.max_entries));
        }
        for state in query.topics.iter().filter_map(|it| self.topics.get(it)) {
            let last = state.positions.back().unwrap_or(&state.dropped);
            page.last = page.last.max(*last);
            page.dropped = page.dropped.max(state.dropped);
            let first = state.positions.partition_point(|it| *it <= query.after);
            positions.extend(state.positions.range(first..).take(query.max_entries));
        }
        positions.sort();
        let mut bytes = 0;
        for position in positions.iter().take(query.max_entries) {
            if bytes >= query.max_bytes {
                break;
            }
            let (entry, _) = &self.entries[position];
            bytes += LogLimits::entry_size(&entry.body);
            page.entries.push(entry.clone());
        }
        page
    }
}

fn micros(duration: Duration) -> u64 {
    duration.min(MAX_DURATION).as_micros() as u64
}
