//! The messages that a request sends before its reply, such as progress and questions.
//!
//! It is a queue under one lock and not a channel, because most calls send nothing, and should not
//! pay for setting one up.

use std::{
    collections::VecDeque,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::Waker,
};

use serde_json::{Number, value::RawValue};
use tokio::sync::{Notify, SetOnce};

use crate::{
    util::lock,
    wire::{self, results::ProgressParams},
};

/// When a tool sends faster than its client reads, its oldest messages beyond this many are
/// dropped.
const MAX_QUEUED: usize = 1024;
/// MCP wants progress to rise with each notification, and a tool counts in whole steps. A
/// keep-alive therefore adds this fraction, which leaves every later step free.
const KEEP_ALIVE_STEP: f64 = 1e-6;

#[derive(Default)]
pub struct Outbox {
    progress_token: Option<Box<RawValue>>,
    queue: Mutex<OutboxState>,
    message_taken: Notify,
    cancelled: SetOnce<()>,
    has_lost_its_reader: AtomicBool,
}

#[derive(Default)]
struct OutboxState {
    messages: VecDeque<Vec<u8>>,
    reader: Option<Waker>,
    /// The tool's last report.
    report: Option<(usize, Option<usize>, String)>,
    last_progress: Option<f64>,
}

impl Outbox {
    pub fn new(progress_token: Option<&RawValue>) -> Self {
        Self {
            progress_token: progress_token.map(ToOwned::to_owned),
            ..Self::default()
        }
    }

    pub fn send(&self, message: Vec<u8>) {
        if !self.has_lost_its_reader() {
            lock(&self.queue).push(message);
        }
    }

    /// Queues the message unless an equal one is waiting. Returns whether the queue was empty
    /// before.
    pub fn send_unless_queued(&self, message: Vec<u8>) -> bool {
        let mut queue = lock(&self.queue);
        let was_empty = queue.messages.is_empty();
        if !queue.messages.contains(&message) {
            queue.push(message);
        }
        was_empty
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.queue).messages.is_empty()
    }

    pub(super) fn progress(&self, done: usize, total: Option<usize>, message: &str) {
        let token = self.progress_token.as_ref();
        let Some(token) = token.filter(|_| !self.has_lost_its_reader()) else {
            return;
        };
        let mut queue = lock(&self.queue);
        if queue.report.as_ref().is_none_or(|(last, ..)| done > *last) {
            queue.report = Some((done, total, message.to_owned()));
            let notification = queue.next_progress(token);
            queue.push(notification);
        }
    }

    /// The message that keeps the client waiting, if it has asked for progress. It repeats the last
    /// report, since only progress resets a client's timer.
    pub fn keep_alive(&self) -> Option<Vec<u8>> {
        let token = self.progress_token.as_ref()?;
        let mut queue = lock(&self.queue);
        self.pop(&mut queue)
            .or_else(|| Some(queue.next_progress(token)))
    }

    /// Takes the next message. If there is none, `reader` is woken when one comes, or when the
    /// request is cancelled.
    pub fn take(&self, reader: Option<&Waker>) -> Option<Vec<u8>> {
        let mut queue = lock(&self.queue);
        if queue.messages.is_empty() {
            queue.reader = reader.cloned();
        }
        self.pop(&mut queue)
    }

    fn pop(&self, queue: &mut OutboxState) -> Option<Vec<u8>> {
        let message = queue.messages.pop_front()?;
        self.message_taken.notify_one();
        Some(message)
    }

    /// Waits until the reader has taken every message.
    pub async fn emptied(&self) {
        while !self.is_empty() {
            self.message_taken.notified().await;
        }
    }

    /// Stops the request. Nothing more is sent for it.
    pub fn cancel(&self) {
        let _ = self.cancelled.set(());
        lock(&self.queue).wake_reader();
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.initialized()
    }

    /// Notes that the call goes on without its request, so that nothing more is queued for it.
    pub fn lose_reader(&self) {
        self.has_lost_its_reader.store(true, Relaxed);
    }

    pub fn has_lost_its_reader(&self) -> bool {
        self.has_lost_its_reader.load(Relaxed)
    }

    pub async fn cancelled(&self) {
        self.cancelled.wait().await;
    }
}

impl OutboxState {
    fn push(&mut self, message: Vec<u8>) {
        if self.messages.len() == MAX_QUEUED {
            self.messages.pop_front();
        }
        self.messages.push_back(message);
        self.wake_reader();
    }

    fn wake_reader(&mut self) {
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }

    fn next_progress(&mut self, progress_token: &RawValue) -> Vec<u8> {
        let (done, total, message) = match &self.report {
            Some((done, total, message)) => (*done, *total, message.as_str()),
            None => (0, None, ""),
        };
        let behind = self.last_progress.filter(|&last| last >= done as f64);
        let raised = behind.map(|last| (last + KEEP_ALIVE_STEP).max(last.next_up()));
        self.last_progress = Some(raised.unwrap_or(done as f64));
        let progress = ProgressParams {
            progress_token,
            progress: raised.and_then(Number::from_f64).unwrap_or(done.into()),
            total,
            message,
        };
        wire::notification("notifications/progress", &progress)
    }
}
