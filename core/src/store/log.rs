//! The ordered log that a store can have beside its records.

use std::{sync::Arc, time::Duration};

use super::error::StoreFuture;

/// How long after its last entry has expired a log still knows what it dropped of a topic.
pub const DROPPED_RETENTION: Duration = Duration::from_secs(60 * 60);

/// Entries in one order, which every process agrees on.
///
/// - Once [`append`](Self::append) has returned, every process can read the entry. In a database, it
///   is also on disk.
/// - Entries become readable in the order of their positions. So a reader who has seen a position
///   never finds a new entry before it, however late that one's commit was.
/// - A position is the time of the append, in microseconds since 1970 on the store's clock, raised
///   where needed so that it is above all earlier ones. So positions do not count entries.
/// - Failures are as for [`Store`](super::Store). An append whose reply was lost may be made twice.
pub trait Log: Send + Sync {
    /// Adds an entry, and returns its position. Older entries are dropped to stay within `limits`.
    fn append(&self, topic: Topic, body: Arc<[u8]>, limits: LogLimits) -> StoreFuture<'_, u64>;

    /// The oldest entries that fit `query`, in order.
    fn read<'a>(&'a self, query: &'a LogQuery) -> StoreFuture<'a, LogPage>;
}

/// Says who an entry is for, such as by a digest.
pub type Topic = [u8; 32];

/// What a [`Log`] keeps.
#[derive(Clone, Copy, Debug)]
pub struct LogLimits {
    /// How long the entry is needed. It may be readable for longer.
    pub ttl: Duration,
    /// The most that all entries may take. Beyond that, the largest topic loses its oldest entries if
    /// it [is large](Self::is_large), and otherwise the oldest of all topics go.
    pub max_bytes: u64,
}

impl LogLimits {
    /// What an entry with this body counts toward [`max_bytes`](Self::max_bytes).
    pub fn entry_size(body: &[u8]) -> u64 {
        body.len() as u64 + 256
    }

    /// How much to drop of a log of `total_bytes`. It is a little more than the excess, so that a full
    /// log is not trimmed for each append.
    pub fn bytes_to_drop(&self, total_bytes: u64) -> u64 {
        match total_bytes.saturating_sub(self.max_bytes) {
            0 => 0,
            excess => excess + self.max_bytes / 128,
        }
    }

    /// Whether a topic of this size must lose its entries before other topics lose any.
    pub fn is_large(&self, topic_bytes: u64) -> bool {
        topic_bytes >= self.max_bytes / 64
    }
}

/// Which entries to read.
#[derive(Clone, Debug)]
pub struct LogQuery {
    /// A few different topics, or none for all topics.
    pub topics: Vec<Topic>,
    /// Only entries after this position are read.
    pub after: u64,
    /// The most entries in the page.
    pub max_entries: usize,
    /// The page takes no further entry once the [sizes](LogLimits::entry_size) add up to this.
    pub max_bytes: u64,
}

/// What a read has found. Each position is zero if there is no such entry.
#[derive(Clone, Debug, Default)]
pub struct LogPage {
    /// Further entries wait if the last of these is before [`last`](Self::last).
    pub entries: Vec<LogEntry>,
    /// The last position that was appended to the query's topics.
    pub last: u64,
    /// The last position that was dropped of the query's topics. See [`DROPPED_RETENTION`].
    pub dropped: u64,
    /// The last position of the whole log, at the moment at which [`last`](Self::last) was read.
    pub head: u64,
    /// The store's time at that moment, in microseconds since 1970.
    pub now: u64,
    /// Tells this log from one that was lost. A log that outlives its processes can leave it zero.
    pub log_id: u64,
}

impl LogPage {
    /// Whether the query's limits have left entries out.
    pub fn has_more(&self) -> bool {
        (self.entries.last()).is_some_and(|entry| entry.position < self.last)
    }
}

/// One entry of a [`Log`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogEntry {
    /// Its place in the order, and the time of its append.
    pub position: u64,
    /// Who it is for.
    pub topic: Topic,
    /// What was appended.
    pub body: Arc<[u8]>,
}
