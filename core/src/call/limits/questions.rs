//! The open questions to 2025 clients, and the places that they hold.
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
pub(super) struct OpenQuestions(Mutex<Table>);

#[derive(Default)]
struct Table {
    last_serial: u64,
    /// The oldest first.
    entries: BTreeMap<u64, Entry>,
}

struct Entry {
    outbox: Arc<Outbox>,
    _place: Permit,
    /// Dropping it tells the question that it has lost its place.
    _evicted: oneshot::Sender<()>,
}

/// One question's place, given up on drop.
pub struct QuestionPermit {
    questions: Arc<OpenQuestions>,
    serial: u64,
    evicted: oneshot::Receiver<()>,
}

impl OpenQuestions {
    pub fn add(self: &Arc<Self>, place: Permit, outbox: Arc<Outbox>) -> QuestionPermit {
        let (sender, evicted) = oneshot::channel();
        let entry = Entry {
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

    /// Frees the place of the oldest question whose client has hung up, if there is one.
    pub fn evict_one(&self) -> bool {
        let entries = &mut lock(&self.0).entries;
        let mut abandoned = entries.extract_if(.., |_, entry| entry.outbox.has_lost_its_reader());
        abandoned.next().is_some()
    }
}

impl QuestionPermit {
    /// Resolves when the place has gone to somebody else.
    pub async fn evicted(&mut self) {
        let _ = (&mut self.evicted).await;
    }
}

impl Drop for QuestionPermit {
    fn drop(&mut self) {
        lock(&self.questions.0).entries.remove(&self.serial);
    }
}
