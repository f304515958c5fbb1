//! Appends events to the store's log, and reads what follows a cursor.

use std::{sync::Arc, time::Duration};

use toolrack_core::{
    extension::ServerHandle,
    store::{Log, LogLimits, LogQuery, MemoryStore, Store, StoreError, Topic},
};

use super::{
    format::{Cursor, Entry},
    settings::EventSettings,
};

const DEFAULT_MAX_BYTES: u64 = 1 << 30;
const DEFAULT_MAX_BYTES_IN_MEMORY: u64 = 64 << 20;

pub(super) struct EventLog {
    store: Arc<dyn Store>,
    pub limits: LogLimits,
}

/// Where a subscriber wants to start.
#[derive(Clone, Copy)]
pub(super) struct Start {
    /// `None` is now.
    pub cursor: Option<Cursor>,
    pub max_age: Option<Duration>,
}

/// The next entries of one subscriber.
pub(super) struct Batch {
    /// The cursor before the first entry.
    pub start: Cursor,
    pub entries: Vec<Arc<Entry>>,
    /// The cursor after the last entry.
    pub end: Cursor,
    /// Whether entries have been lost.
    pub is_truncated: bool,
    /// If no further entry was waiting, the last position of the whole log at that moment. No client may
    /// learn it, since it tells of other audiences.
    pub complete_at: Option<u64>,
}

impl EventLog {
    pub fn new(server: &ServerHandle, settings: &EventSettings) -> Self {
        let store = server.store().filter(|store| store.log().is_some());
        let store = store
            .cloned()
            .unwrap_or_else(|| Arc::new(MemoryStore::default()));
        let default = if store.is_shared() {
            DEFAULT_MAX_BYTES
        } else {
            DEFAULT_MAX_BYTES_IN_MEMORY
        };
        let limits = LogLimits {
            ttl: Duration::from_secs(settings.mcp_event_ttl_secs.into()),
            max_bytes: settings.mcp_max_event_bytes.unwrap_or(default),
        };
        Self { store, limits }
    }

    pub fn is_shared(&self) -> bool {
        self.store.is_shared()
    }

    pub fn inner(&self) -> &dyn Log {
        self.store.log().expect("the store was chosen for its log")
    }

    pub async fn read(
        &self,
        topics: &[Topic],
        start: Start,
        max_entries: usize,
        max_bytes: usize,
    ) -> Result<Batch, StoreError> {
        let mut query = LogQuery {
            topics: topics.to_vec(),
            after: start.cursor.map_or(u64::MAX, |cursor| cursor.position),
            max_entries,
            max_bytes: max_bytes as u64,
        };
        let mut page = self.inner().read(&query).await?;
        let mut cursor = start.cursor.unwrap_or(Cursor {
            log_id: page.log_id,
            position: page.last,
            time: page.now,
        });
        let mut is_truncated = page.dropped > cursor.position;
        // The cursor's log was in the memory of another process.
        if cursor.log_id != page.log_id {
            is_truncated = true;
            cursor = Cursor {
                log_id: page.log_id,
                position: 0,
                time: 0,
            };
        }
        let ago = |age: Duration| u128::from(page.now).saturating_sub(age.as_micros()) as u64;
        let expired = ago(self.limits.ttl);
        let oldest = start.max_age.map_or(0, ago).max(expired);
        if cursor.time < oldest {
            let skips_one = page.entries.first().is_some_and(|it| it.position <= oldest);
            is_truncated |= skips_one || cursor.time < expired;
            cursor = cursor.after(oldest);
        }
        if start.cursor.is_some() && cursor.position != query.after {
            query.after = cursor.position;
            page = self.inner().read(&query).await?;
            is_truncated |= page.dropped > cursor.position;
        }
        let has_more = page.has_more();
        let end = match page.entries.last() {
            Some(last) if has_more => cursor.after(last.position),
            _ => cursor.after(page.last).as_of(page.now),
        };
        Ok(Batch {
            start: cursor,
            entries: page.entries.iter().map(|it| Arc::new(it.into())).collect(),
            end,
            is_truncated,
            complete_at: (!has_more).then_some(page.head),
        })
    }
}
