//! Delivers one subscription's messages, in the process that holds its lease.
//!
//! Each subscription has a task and a window of its own, so its receiver delays no other. Messages in the
//! window are sent side by side, and each is retried by itself. The cursor stays before the oldest of
//! them, so whoever takes the lease over sends those again.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use serde_json::json;
use tokio::sync::Notify;
use toolrack_core::{
    extension::{Function, ServerHandle},
    platform::{Instant, sleep, sleep_until},
    store::{Key, Version},
    util::lock,
};

use super::{
    record::{Progress, Subscription, now_millis},
    sender::{Failure, MAX_IN_FLIGHT, Sender, control_id},
};
use crate::{
    cipher::digest,
    events::{
        error::EventError,
        feed::Feed,
        follower::Follower,
        format::{Cursor, Entry},
        log::{Batch, Start},
        subscriber::{Subscriber, Verdict},
    },
};

/// The waits before each retry. The last repeats.
const RETRY_SECS: [u64; 5] = [1, 5, 30, 120, 300];
/// A message is given up after this many attempts, but only if its receiver has taken a later one
/// meanwhile. A receiver that is down loses nothing for as long as the log would have kept the event.
const MAX_ATTEMPTS: usize = 7;
/// No more of the log is read while the window holds this much.
const MAX_WINDOW_BYTES: usize = 512 * 1024;
/// A slower receiver gets one request at a time, so that it holds few sockets.
const MAX_PROMPT_ANSWER: Duration = Duration::from_secs(2);
const RECHECK_DELAY: Duration = Duration::from_secs(1);

/// A subscription whose lease this process has taken.
pub(super) struct Held {
    pub key: Key,
    pub holder: Version,
    pub state: Mutex<HeldState>,
    /// Signalled after each renewal of the lease or of the subscription.
    pub changed: Notify,
}

#[derive(Clone)]
pub(super) struct HeldState {
    pub subscription: Arc<Subscription>,
    pub version: Version,
    /// An attempt that starts before this ends while the lease is still this process's.
    pub may_send_until: Instant,
    pub progress: Progress,
}

pub(super) struct Delivery<'a> {
    held: &'a Held,
    server: &'a ServerHandle,
    sender: &'a Sender,
    max_age: Duration,
    nonce: String,
    subscriber: Subscriber,
    follower: Follower,
    /// What has been read, and waits for the check of access.
    batch: Option<Batch>,
    /// The end of the last batch before that.
    cursor: Cursor,
    /// By a number that gives their order, the messages that are neither acknowledged nor given up.
    window: BTreeMap<u64, Message>,
    window_bytes: usize,
    last_number: u64,
    /// The messages that wait for an attempt, the soonest first.
    due: BinaryHeap<Reverse<(Instant, u64)>>,
    in_flight: FuturesUnordered<BoxFuture<'static, Attempt>>,
    max_in_flight: usize,
    acknowledged_at: Option<Instant>,
}

struct Message {
    id: String,
    /// `None` tells of a gap.
    entry: Option<Arc<Entry>>,
    before: Cursor,
    attempts: usize,
    added_at: Instant,
    failed_at: Option<Instant>,
}

struct Attempt {
    number: u64,
    began: Instant,
    result: Result<(), Failure>,
}

impl Message {
    fn size(&self) -> usize {
        self.entry.as_ref().map_or(256, |entry| entry.size)
    }
}

impl<'a> Delivery<'a> {
    /// Fails if the event has changed so that the subscription's arguments no longer fit it.
    pub fn new(
        held: &'a Held,
        event: &Arc<Function>,
        server: &'a ServerHandle,
        sender: &'a Sender,
        feed: &Arc<Feed>,
    ) -> Result<Self, EventError> {
        let subscription = lock(&held.state).subscription.clone();
        let caller = subscription.caller.clone().restore();
        let subscriber =
            Subscriber::without_access_check(event, caller, subscription.arguments.clone());
        let subscriber = subscriber.map_err(|_| EventError::SchemaChanged)?;
        let cursor = subscription.cursor().expect("checked when it was read");
        let start = Start {
            cursor: Some(cursor),
            max_age: None,
        };
        Ok(Self {
            held,
            server,
            sender,
            nonce: subscription.nonce.clone(),
            max_age: feed.log.limits.ttl,
            follower: Follower::new(feed, subscriber.topics(), start),
            subscriber,
            batch: None,
            cursor,
            window: BTreeMap::new(),
            window_bytes: 0,
            last_number: 0,
            due: BinaryHeap::new(),
            in_flight: FuturesUnordered::new(),
            max_in_flight: 1,
            acknowledged_at: None,
        })
    }

    /// Runs until the subscriber has lost access, and returns the version of the record that showed so.
    pub async fn run(&mut self) -> (Version, EventError) {
        loop {
            let (subscription, version, may_send_until) = {
                let mut state = lock(&self.held.state);
                state.progress.cursor = self.watermark(None).to_string();
                (
                    state.subscription.clone(),
                    state.version,
                    state.may_send_until,
                )
            };
            if subscription.time_left().is_zero() || Instant::now() >= may_send_until {
                self.held.changed.notified().await;
                continue;
            }
            let caller = subscription.caller.clone().restore();
            let caller = match subscription.credential.clone() {
                Some(credential) => self.server.recheck(caller, credential).await,
                None => Some(caller),
            };
            let Some(caller) = caller.filter(|_| Instant::now() < may_send_until) else {
                sleep(RECHECK_DELAY).await;
                continue;
            };
            if let Err(error) = self.subscriber.continue_as(caller) {
                // A token that has just expired ends nothing, since its client may have renewed elsewhere.
                if subscription.time_left().is_zero() {
                    continue;
                }
                return (version, error);
            }
            match self.batch.take() {
                Some(batch) => self.add_batch(batch),
                None => self.cursor = self.follower.advance(self.cursor),
            }
            self.start_attempts(&subscription);
            let has_room = self.in_flight.len() < self.max_in_flight;
            let next_due = self
                .due
                .peek()
                .filter(|_| has_room)
                .map(|Reverse((at, _))| *at);
            tokio::select! {
                Some(attempt) = self.in_flight.next() => {
                    self.finish(attempt);
                    while let Some(Some(attempt)) = self.in_flight.next().now_or_never() {
                        self.finish(attempt);
                    }
                }
                // The follower tries again by itself, and the feed logs an outage.
                next = self.follower.next(), if self.window_bytes < MAX_WINDOW_BYTES => self.batch = next.ok(),
                () = sleep_until(next_due.unwrap_or(may_send_until)), if next_due.is_some() => {}
                () = self.held.changed.notified() => {}
            }
        }
    }

    /// The cursor up to which everything is settled, once the message `settled` is too.
    fn watermark(&self, settled: Option<u64>) -> Cursor {
        let mut open = self
            .window
            .iter()
            .filter(|(number, _)| Some(**number) != settled);
        open.next()
            .map_or(self.cursor, |(_, message)| message.before)
    }

    fn add_batch(&mut self, batch: Batch) {
        // Until a gap has been told, the cursor stays before it.
        if batch.is_truncated {
            self.add(None, self.cursor);
        }
        let mut before = batch.start;
        for entry in batch.entries {
            let after = before.after(entry.position);
            match self.subscriber.judge(&entry) {
                Verdict::Deliver => self.add(Some(entry), before),
                Verdict::Skip => {}
                Verdict::Lost => self.add(None, before),
            }
            before = after;
        }
        self.cursor = batch.end;
    }

    fn add(&mut self, entry: Option<Arc<Entry>>, before: Cursor) {
        self.last_number += 1;
        self.insert(self.last_number, entry, before);
    }

    fn insert(&mut self, number: u64, entry: Option<Arc<Entry>>, before: Cursor) {
        // The specification wants an id for each message, and ChatGPT wants that to be the `eventId`. So
        // an event has a different id in each subscription, which every replica arrives at.
        let id = match entry.as_ref().and_then(|entry| entry.body.as_ref()) {
            Some(body) => digest(&format!("{} {}", self.nonce, body.id))[..22].to_owned(),
            None => control_id("gap"),
        };
        let message = Message {
            id,
            entry,
            before,
            attempts: 0,
            added_at: Instant::now(),
            failed_at: None,
        };
        self.window_bytes += message.size();
        self.due.push(Reverse((message.added_at, number)));
        self.window.insert(number, message);
    }

    fn start_attempts(&mut self, subscription: &Subscription) {
        let began = Instant::now();
        while self.in_flight.len() < self.max_in_flight
            && let Some(&Reverse((due, number))) = self.due.peek()
            && due <= began
        {
            self.due.pop();
            let message = &self.window[&number];
            let cursor = self.watermark(Some(number));
            let body = match &message.entry {
                Some(entry) => {
                    let mut occurrence = entry.occurrence(&subscription.name, Some(cursor));
                    occurrence.event_id = &message.id;
                    serde_json::to_vec(&occurrence).expect("an occurrence is JSON")
                }
                None => json!({ "type": "gap", "cursor": cursor })
                    .to_string()
                    .into(),
            };
            let posting = self
                .sender
                .post(&self.held.key, subscription, &message.id, body);
            self.in_flight
                .push(Box::pin(posting.map(move |result| Attempt {
                    number,
                    began,
                    result: result.map(drop),
                })));
        }
    }

    fn finish(
        &mut self,
        Attempt {
            number,
            began,
            result,
        }: Attempt,
    ) {
        let now = Instant::now();
        let is_answered = result
            .as_ref()
            .err()
            .is_none_or(|it| it.reason.starts_with("http_"));
        self.max_in_flight = if is_answered && now - began <= MAX_PROMPT_ANSWER {
            MAX_IN_FLIGHT.min(self.max_in_flight + 1)
        } else {
            1
        };
        let progress = &mut lock(&self.held.state).progress;
        let Err(failure) = result else {
            progress.last_delivery_at = Some(now_millis());
            progress.last_error = None;
            self.acknowledged_at = Some(now);
            self.remove(number);
            return;
        };
        progress.last_error = Some(failure.reason.to_owned());
        let message = self.window.get_mut(&number).expect("it is in flight");
        message.attempts += 1;
        // The receiver was up between this message's last two failures, so the fault is in the message.
        let takes_others = self.acknowledged_at > message.failed_at.replace(now);
        let is_hopeless = (message.attempts >= MAX_ATTEMPTS && takes_others)
            || now - message.added_at >= self.max_age;
        if !failure.is_final && !is_hopeless {
            let wait = RETRY_SECS[message.attempts.min(RETRY_SECS.len()) - 1];
            self.due
                .push(Reverse((now + Duration::from_secs(wait), number)));
            return;
        }
        let message = self.remove(number);
        if !failure.is_final && message.entry.is_some() {
            let (event, reason) = (self.subscriber.event.name(), failure.reason);
            tracing::warn!(target: "toolrack", event, subscription = self.held.key.id, reason, "gave up a webhook's message");
            self.insert(number, None, message.before);
        }
    }

    fn remove(&mut self, number: u64) -> Message {
        let message = self.window.remove(&number).expect("it is in flight");
        self.window_bytes -= message.size();
        message
    }
}
