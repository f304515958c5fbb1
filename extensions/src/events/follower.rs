//! Follows one subscriber's entries: from the store while they are behind, and then from the feed.

use std::{sync::Arc, time::Duration};

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use toolrack_core::{
    platform::{consume_budget, sleep, timeout},
    store::{StoreError, Topic},
};

use super::{
    feed::{Feed, Inbox},
    format::Cursor,
    log::{Batch, Start},
};

/// A subscriber who reads nothing holds one batch.
const MAX_BATCH_BYTES: usize = 64 * 1024;
const MAX_BATCH_ENTRIES: usize = 256;
const RETRY_DELAY: Duration = Duration::from_secs(1);
/// How often an idle follower brings the time of its own cursor up to date.
const IDLE_INTERVAL: Duration = Duration::from_secs(20);

pub(super) struct Follower {
    inbox: Arc<Inbox>,
    batches: BoxStream<'static, Result<Batch, StoreError>>,
}

struct State {
    inbox: Arc<Inbox>,
    start: Start,
    has_failed: bool,
}

impl Follower {
    pub fn new(feed: &Arc<Feed>, topics: Vec<Topic>, start: Start) -> Self {
        let inbox = Arc::new(feed.inbox(topics));
        let state = State {
            inbox: inbox.clone(),
            start,
            has_failed: false,
        };
        let batches = stream::unfold(state, |mut state| async {
            let batch = state.next().await;
            state.has_failed = batch.is_err();
            if let Ok(batch) = &batch {
                state.start = Start {
                    cursor: Some(batch.end),
                    max_age: None,
                };
            }
            Some((batch, state))
        });
        Self {
            inbox,
            batches: batches.boxed(),
        }
    }

    /// The first batch comes at once, even if it is empty. After an error it tries again. Nothing is lost
    /// if this future is dropped.
    pub async fn next(&mut self) -> Result<Batch, StoreError> {
        self.batches.next().await.expect("the stream has no end")
    }

    /// Advances the cursor at the end of the last batch, if nothing has come since.
    pub fn advance(&self, cursor: Cursor) -> Cursor {
        cursor.as_of(self.inbox.idle_time())
    }
}

impl State {
    async fn next(&mut self) -> Result<Batch, StoreError> {
        consume_budget().await;
        if self.has_failed {
            sleep(RETRY_DELAY).await;
        }
        while let Some(cursor) = &mut self.start.cursor
            && let Some(mut entries) = self.inbox.take(MAX_BATCH_BYTES)
        {
            if entries.is_empty() {
                *cursor = cursor.as_of(self.inbox.idle_time());
                let _ = timeout(IDLE_INTERVAL, self.inbox.changed.notified()).await;
            }
            entries.retain(|entry| entry.position > cursor.position);
            if let Some(last) = entries.last() {
                return Ok(Batch {
                    start: *cursor,
                    end: cursor.after(last.position),
                    entries,
                    is_truncated: false,
                    complete_at: None,
                });
            }
        }
        self.inbox.reset();
        let log = &self.inbox.feed.log;
        let read = log.read(
            &self.inbox.topics,
            self.start,
            MAX_BATCH_ENTRIES,
            MAX_BATCH_BYTES,
        );
        let batch = read.await?;
        if let Some(head) = batch.complete_at {
            self.inbox.join(head);
        }
        Ok(batch)
    }
}
