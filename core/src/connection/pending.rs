//! The requests that can be cancelled, and the questions that wait for an answer. A cancellation or
//! an answer counts only from the caller and the session that the call came from.
//!
//! A 2025 client sends its answer in a request of its own, and its hang-up cancels nothing. So a
//! question stays open after its client has gone, but only until somebody else needs its permit.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use serde_json::{Value, value::RawValue};
use tokio::sync::oneshot;

use super::{replicas::Interest, session::SessionId};
use crate::{
    api::Caller,
    call::{ClientContext, Outbox, Permit},
    util::{lock, random},
};

/// The `result` or the `error` with which a client answers a question.
type ClientResponse = Result<Value, Value>;

pub(super) struct PendingRequests {
    /// A random id that tells this process from other replicas, and from itself before a restart.
    pub process: u32,
    serial: AtomicU64,
    waiting: Mutex<BTreeMap<(SessionId, u64), PendingRequest>>,
}

struct PendingRequest {
    caller: Caller,
    outbox: Arc<Outbox>,
    waits_for: WaitsFor,
}

enum WaitsFor {
    /// With the request's id.
    Cancellation(Box<RawValue>),
    /// With the question's permit. Dropping the sender tells the question that it has been evicted.
    Answer(
        oneshot::Sender<ClientResponse>,
        #[expect(dead_code, reason = "it is only held")] Permit,
    ),
}

/// Keeps a request or a question among the pending ones until it is dropped.
pub(super) struct PendingGuard {
    pending: Arc<PendingRequests>,
    key: (SessionId, u64),
    /// The answer or the cancellation may reach another replica.
    _interest: Interest,
}

impl PendingRequests {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            process: random() as u32,
            serial: AtomicU64::new(0),
            waiting: Mutex::default(),
        })
    }

    pub fn expect_cancellation(
        self: &Arc<Self>,
        session: SessionId,
        client: &ClientContext,
        id: &RawValue,
        interest: Interest,
    ) -> PendingGuard {
        let waits_for = WaitsFor::Cancellation(id.to_owned());
        self.register(session, client, waits_for, interest)
    }

    /// Registers a question. Also returns the id to send it under, and the receiver of its answer.
    pub fn expect_answer(
        self: &Arc<Self>,
        session: SessionId,
        client: &ClientContext,
        permit: Permit,
        interest: Interest,
    ) -> (PendingGuard, String, oneshot::Receiver<ClientResponse>) {
        let (sender, answer) = oneshot::channel();
        let registration =
            self.register(session, client, WaitsFor::Answer(sender, permit), interest);
        let id = format!("question-{:08x}-{}", self.process, registration.key.1);
        (registration, id, answer)
    }

    fn register(
        self: &Arc<Self>,
        session: SessionId,
        client: &ClientContext,
        waits_for: WaitsFor,
        interest: Interest,
    ) -> PendingGuard {
        let key = (session, self.serial.fetch_add(1, Relaxed));
        let request = PendingRequest {
            caller: client.caller.clone(),
            outbox: client.outbox.clone(),
            waits_for,
        };
        lock(&self.waiting).insert(key, request);
        PendingGuard {
            pending: self.clone(),
            key,
            _interest: interest,
        }
    }

    /// Evicts the oldest question whose client has hung up. Returns false if there is none.
    pub fn evict_question(&self) -> bool {
        let mut waiting = lock(&self.waiting);
        let abandoned = waiting.iter().filter(|(_, it)| {
            matches!(it.waits_for, WaitsFor::Answer(..)) && it.outbox.has_lost_its_reader()
        });
        let oldest = abandoned
            .map(|(&key, _)| key)
            .min_by_key(|&(_, serial)| serial);
        oldest.and_then(|key| waiting.remove(&key)).is_some()
    }

    /// Cancels the request with this id, and returns whether there was one.
    pub fn cancel(&self, session: SessionId, owner: Option<&str>, wanted: &Value) -> bool {
        let mut found = false;
        for (_, waiting) in lock(&self.waiting).range((session, 0)..=(session, u64::MAX)) {
            if let WaitsFor::Cancellation(id) = &waiting.waits_for
                && serde_json::from_str::<Value>(id.get()).is_ok_and(|id| id == *wanted)
                && waiting.caller.owner() == owner
            {
                waiting.outbox.cancel();
                found = true;
            }
        }
        found
    }

    /// Hands an answer to its question, and returns whether that was open.
    pub fn answer(
        &self,
        session: SessionId,
        owner: Option<&str>,
        serial: u64,
        outcome: ClientResponse,
    ) -> bool {
        let mut waiting = lock(&self.waiting);
        if let Entry::Occupied(entry) = waiting.entry((session, serial))
            && matches!(entry.get().waits_for, WaitsFor::Answer(..))
            && entry.get().caller.owner() == owner
            && let WaitsFor::Answer(asker, _) = entry.remove().waits_for
        {
            return asker.send(outcome).is_ok();
        }
        false
    }
}

impl Drop for PendingGuard {
    fn drop(&mut self) {
        lock(&self.pending.waiting).remove(&self.key);
    }
}

/// The process that asked the question with this id, and the question's number there.
pub(super) fn parse_question_id(id: &RawValue) -> Option<(u32, u64)> {
    let id: String = serde_json::from_str(id.get()).ok()?;
    let (process, serial) = id.strip_prefix("question-")?.split_once('-')?;
    Some((u32::from_str_radix(process, 16).ok()?, serial.parse().ok()?))
}
