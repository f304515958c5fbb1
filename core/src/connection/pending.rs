//! The requests that can be cancelled, and the questions that wait for an answer. A cancellation or
//! an answer counts only from the caller and the session that the call came from.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use serde_json::{Value, value::RawValue};
use tokio::sync::oneshot;

use super::session::SessionId;
use crate::{
    api::Caller,
    call::Outbox,
    util::{lock, random},
};

type Outcome = Result<Value, Value>;

pub(super) struct PendingRequests {
    /// A random id that tells this process from other replicas, and from itself before a restart.
    pub process: u32,
    serial: AtomicU64,
    waiting: Mutex<BTreeMap<(SessionId, u64), PendingRequest>>,
}

struct PendingRequest {
    caller: Caller,
    waits_for: WaitsFor,
}

enum WaitsFor {
    Cancellation {
        id: Box<RawValue>,
        outbox: Arc<Outbox>,
    },
    Answer(oneshot::Sender<Outcome>),
}

/// Keeps a request or a question among the pending ones until it is dropped.
pub(super) struct Registration {
    pending: Arc<PendingRequests>,
    key: (SessionId, u64),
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
        caller: &Caller,
        id: &RawValue,
        outbox: &Arc<Outbox>,
    ) -> Registration {
        let (id, outbox) = (id.to_owned(), outbox.clone());
        self.register(session, caller, WaitsFor::Cancellation { id, outbox })
    }

    /// Registers a question. Also returns the id to send it under, and the receiver of its answer.
    pub fn expect_answer(
        self: &Arc<Self>,
        session: SessionId,
        caller: &Caller,
    ) -> (Registration, String, oneshot::Receiver<Outcome>) {
        let (asker, answer) = oneshot::channel();
        let registration = self.register(session, caller, WaitsFor::Answer(asker));
        let id = format!("question-{:08x}-{}", self.process, registration.key.1);
        (registration, id, answer)
    }

    fn register(
        self: &Arc<Self>,
        session: SessionId,
        caller: &Caller,
        waits_for: WaitsFor,
    ) -> Registration {
        let (key, caller) = ((session, self.serial.fetch_add(1, Relaxed)), caller.clone());
        lock(&self.waiting).insert(key, PendingRequest { caller, waits_for });
        Registration {
            pending: self.clone(),
            key,
        }
    }

    /// Cancels the request with this id, and returns whether there was one.
    pub fn cancel(&self, session: SessionId, owner: Option<&str>, wanted: &Value) -> bool {
        let mut found = false;
        for (_, waiting) in lock(&self.waiting).range((session, 0)..=(session, u64::MAX)) {
            if let WaitsFor::Cancellation { id, outbox } = &waiting.waits_for
                && serde_json::from_str::<Value>(id.get()).is_ok_and(|id| id == *wanted)
                && waiting.caller.owner() == owner
            {
                outbox.cancel();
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
        outcome: Outcome,
    ) -> bool {
        let (mut waiting, key) = (lock(&self.waiting), (session, serial));
        let is_theirs = waiting.get(&key).is_some_and(|waiting| {
            matches!(waiting.waits_for, WaitsFor::Answer(_)) && waiting.caller.owner() == owner
        });
        match is_theirs.then(|| waiting.remove(&key)).flatten() {
            Some(PendingRequest {
                waits_for: WaitsFor::Answer(asker),
                ..
            }) => asker.send(outcome).is_ok(),
            _ => false,
        }
    }
}

impl Drop for Registration {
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
