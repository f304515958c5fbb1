//! Listening with `taskIds`: `notifications/tasks` carries the whole task, first as it is and then
//! after each change.

use std::{collections::BTreeSet, convert::Infallible, future::pending, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::join_all};
use tokio::sync::Mutex;

use super::request::RequestContext;
use crate::{
    call::{Outbox, Reader, TaskDelivery, TaskError, Tasks},
    platform::sleep,
    wire::{
        self, Id, RpcError,
        results::SubscriptionMeta,
        tasks::{Status, TaskChanged},
    },
};

/// Each is read from a shared store twice a second until it has ended.
pub(super) const MAX_TASKS: usize = 50;

pub(super) struct TaskWatch {
    tasks: Arc<Tasks>,
    reader: Reader,
    ids: BTreeSet<String>,
}

impl RequestContext<'_> {
    pub(super) fn watch_tasks(&self, ids: BTreeSet<String>) -> Result<Option<TaskWatch>, RpcError> {
        let tasks = self.driver.tasks.clone();
        let Some(tasks) = tasks.filter(|_| self.endpoint.has_tasks && !ids.is_empty()) else {
            return Ok(None);
        };
        if self.negotiated.delivery != TaskDelivery::Task {
            return Err(self.needs_extension("taskIds"));
        }
        if ids.len() > MAX_TASKS {
            let message = format!("A client may listen to {MAX_TASKS} tasks at most.");
            return Err(RpcError::invalid_params(message));
        }
        let reader = self.reader();
        Ok(Some(TaskWatch { tasks, reader, ids }))
    }
}

impl TaskWatch {
    /// Drops the ids that name no task of this caller's, and returns the rest.
    pub async fn keep_known(&mut self) -> BTreeSet<String> {
        for id in self.ids.clone() {
            match self.tasks.get(&self.reader, &id).await {
                Ok(_) => {}
                // An outage says nothing of this id or the others. `follow` checks each again.
                Err(TaskError::Store(_)) => break,
                Err(_) => drop(self.ids.remove(&id)),
            }
        }
        self.ids.clone()
    }

    pub async fn tell(self, outbox: &Outbox, request: Id<'_>) -> Infallible {
        let turn = Mutex::new(());
        join_all((self.ids.iter()).map(|id| self.follow(id, &turn, outbox, request).boxed())).await;
        pending().await
    }

    async fn follow(&self, id: &str, turn: &Mutex<()>, outbox: &Outbox, request: Id<'_>) {
        let (mut bell, mut told) = (self.tasks.bell(id), Vec::new());
        loop {
            // One task at a time, once the client has taken the last, since a result may be large.
            let held = turn.lock().await;
            while !outbox.is_empty() {
                sleep(Duration::from_millis(100)).await;
            }
            match self.tasks.get(&self.reader, id).await {
                Ok(task) => {
                    let (task, meta) = (
                        &task.details(),
                        SubscriptionMeta {
                            id: request,
                            server: None,
                        },
                    );
                    let message =
                        wire::notification("notifications/tasks", &TaskChanged { task, meta });
                    if !matches!(task.status, Status::Working | Status::InputRequired) {
                        return outbox.send(message);
                    }
                    if message != told {
                        told.clone_from(&message);
                        outbox.send(message);
                    }
                }
                Err(TaskError::Store(_)) => {}
                Err(_) => return,
            }
            drop(held);
            self.tasks.pause(&mut bell).await;
        }
    }
}
