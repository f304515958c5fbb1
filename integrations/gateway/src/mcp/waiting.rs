//! Keeps a request to a 2025 server open from one round of its call to the next.
//!
//! Such a server waits for the answer within the request, whereas our own call ends with the
//! question, and runs again with the answer.

use std::{
    collections::VecDeque,
    hash::{BuildHasher, RandomState},
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::Value;
use tokio::{sync::oneshot, task::JoinHandle, time::sleep};

use super::lock::lock;

/// The default of `MCP_STATE_TTL_SECS`, after which the server refuses an answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(600);
/// For one connection, and so for one caller.
const MAX_WAITING: usize = 32;

/// The oldest first.
pub(super) struct Waiting<T>(Mutex<VecDeque<(String, T, PendingAnswer)>>);

/// Tells the upstream that there is no answer, if it is dropped without one.
struct PendingAnswer {
    sender: Option<oneshot::Sender<Option<Value>>>,
    expiry: JoinHandle<()>,
}

impl PendingAnswer {
    fn send(&mut self, answer: Option<Value>) {
        if let Some(sender) = self.sender.take() {
            let _ = sender.send(answer);
        }
    }
}

impl Drop for PendingAnswer {
    fn drop(&mut self) {
        self.send(None);
        self.expiry.abort();
    }
}

impl<T: Send + 'static> Waiting<T> {
    pub fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::default()))
    }

    /// Keeps `request`, and returns its id. That is random, because an answer may come back to
    /// another connection or another replica.
    pub fn add(self: &Arc<Self>, request: T, answer: oneshot::Sender<Option<Value>>) -> String {
        let id = format!("{:016x}", RandomState::new().hash_one(()));
        let waiting = Arc::downgrade(self);
        let expired = id.clone();
        let expiry = tokio::spawn(async move {
            sleep(ANSWER_TIMEOUT).await;
            if let Some(waiting) = waiting.upgrade() {
                waiting.answer(&expired, None);
            }
        });
        let sender = Some(answer);
        let mut all = lock(&self.0);
        if all.len() == MAX_WAITING {
            all.pop_front();
        }
        all.push_back((id.clone(), request, PendingAnswer { sender, expiry }));
        id
    }

    /// Passes the answer on, and gives the request back.
    pub fn answer(&self, id: &str, answer: Option<Value>) -> Option<T> {
        let mut all = lock(&self.0);
        let index = all.iter().position(|(other, ..)| other == id)?;
        let (_, request, mut pending) = all.remove(index)?;
        pending.send(answer);
        Some(request)
    }
}
