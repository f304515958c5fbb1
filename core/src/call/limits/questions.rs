//! The open questions to 2025 clients, each of which counts toward `MCP_MAX_WAITING`.
//!
//! In those revisions a hang-up cancels nothing, and the answer comes in a request of its own. So a
//! question stays open after its client has gone, but only until somebody else needs its place.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use tokio::sync::oneshot;

use super::pool::Permit;
use crate::{call::outbox::Outbox, util::lock};

#[derive(Default)]
pub(super) struct OpenQuestions(Mutex<QuestionTable>);

#[derive(Default)]
struct QuestionTable {
    last_serial: u64,
    /// The oldest first.
    entries: BTreeMap<u64, OpenQuestion>,
}

struct OpenQuestion {
    outbox: Arc<Outbox>,
    _place: Permit,
    /// Dropping this tells the question that it has been evicted.
    _evicted: oneshot::Sender<()>,
}

/// Keeps one question open until it is dropped or evicted.
pub struct QuestionPermit {
    questions: Arc<OpenQuestions>,
    serial: u64,
    evicted: oneshot::Receiver<()>,
}

impl OpenQuestions {
    pub fn add(self: &Arc<Self>, place: Permit, outbox: Arc<Outbox>) -> QuestionPermit {
        let (sender, evicted) = oneshot::channel();
        let entry = OpenQuestion {
            outbox,
            _place: place,
            _evicted: sender,
        };
        let mut table = lock(&self.0);
        table.last_serial += 1;
        let serial = table.last_serial;
        table.entries.insert(serial, entry);
        QuestionPermit {
            questions: self.clone(),
            serial,
            evicted,
        }
    }

    /// Evicts the oldest question whose client has hung up. Returns false if there is none.
    pub fn evict_one(&self) -> bool {
        let entries = &mut lock(&self.0).entries;
        let mut abandoned = entries.extract_if(.., |_, entry| entry.outbox.has_lost_its_reader());
        abandoned.next().is_some()
    }
}

impl QuestionPermit {
    /// Resolves if the question is evicted to make room for another.
    pub async fn evicted(&mut self) {
        let _ = (&mut self.evicted).await;
    }
}

impl Drop for QuestionPermit {
    fn drop(&mut self) {
        lock(&self.questions.0).entries.remove(&self.serial);
    }
}
