//! A server's tasks, as requests read, await and cancel them.

use std::{
    sync::{Arc, Once},
    time::Duration,
};

use tokio_util::{sync::CancellationToken, task::TaskTracker};
use toolrack_core::{
    extension::ServerHandle,
    platform::{Instant, sleep, sleep_until},
    store::{LeaseChange, Limits, Put},
    unstable::ClientContext,
};

use super::{
    end::StoredEnd,
    error::TaskError,
    options::TaskSettings,
    repository::{TaskEntry, TaskRepository, TaskWatcher, key_of},
    task::Task,
};

/// How often a waiting request looks for what another replica has done.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub(super) struct Tasks {
    pub repository: Arc<TaskRepository>,
    /// How long a client without the extension waits for a result in one call.
    pub wait: Duration,
    pub server: ServerHandle,
    /// Is cancelled when the shutdown's deadline has passed.
    pub interrupted: CancellationToken,
    pub taking_over: Once,
    /// Counts each round until its end is on record.
    pub rounds: TaskTracker,
}

impl Tasks {
    /// `None` on a server without a store. It does not touch the store.
    pub fn new(settings: &TaskSettings, server: &ServerHandle) -> Option<Self> {
        let store = server.store()?.clone();
        Some(Self {
            repository: Arc::new(TaskRepository::new(store, settings, server.store_limits())),
            wait: Duration::from_secs(settings.mcp_task_wait_secs.into()),
            server: server.clone(),
            interrupted: CancellationToken::new(),
            taking_over: Once::new(),
            rounds: TaskTracker::new(),
        })
    }

    /// The task with this id, if the client may see it.
    pub async fn find(
        self: &Arc<Self>,
        client: &ClientContext,
        id: &str,
    ) -> Result<TaskEntry, TaskError> {
        self.keep_taking_over();
        let domain = client.endpoint_domain.as_ref();
        let is_in_reach = |TaskEntry { task, .. }: &TaskEntry| {
            task.id == id && domain.is_none_or(|domain| *domain == task.domain)
        };
        let entry = self.repository.get(&key_of(&client.caller, id)).await?;
        let entry = entry.filter(is_in_reach).ok_or(TaskError::Gone)?;
        match &entry.task.scope {
            Some(scope) if !client.caller.has_scope(scope) => Err(TaskError::Denied {
                tool: entry.task.tool.clone(),
                scope: scope.clone(),
            }),
            _ => Ok(entry),
        }
    }

    /// Returns the task as it is afterwards. One that has ended stays as it is.
    pub async fn cancel(
        self: &Arc<Self>,
        client: &ClientContext,
        id: &str,
    ) -> Result<Task, TaskError> {
        loop {
            let mut entry = self.find(client, id).await?;
            if entry.task.end.is_some() {
                return Ok(entry.task);
            }
            entry.task.finish(StoredEnd::Cancelled, true);
            // The process that runs it stops when it finds that its lease is gone.
            let put = (self.repository).update(&mut entry, LeaseChange::End, Limits::NONE);
            if let Put::Stored(_) = put.await? {
                return Ok(entry.task);
            }
        }
    }

    /// Waits until it is worth reading the task again.
    pub async fn pause(&self, watcher: &mut TaskWatcher) {
        tokio::select! {
            () = watcher.changed() => {}
            () = sleep(POLL_INTERVAL), if self.repository.store.is_shared() => {}
        }
    }

    /// Waits as `pause` does. Returns false if the request should be answered now, because of its
    /// deadline or a shutdown.
    pub async fn pause_before(&self, deadline: Instant, watcher: &mut TaskWatcher) -> bool {
        // A client can come back for what is in a shared store, so it need not hold up a shutdown.
        let can_come_back = self.repository.store.is_shared();
        Instant::now() < deadline
            && tokio::select! {
                biased;
                () = self.server.draining(), if can_come_back => false,
                () = self.interrupted.cancelled() => false,
                () = self.pause(watcher) => true,
                () = sleep_until(deadline) => false,
            }
    }

    /// Stops what still runs, and waits until that is on record. A task is handed over if it
    /// resumes, and fails otherwise.
    pub async fn interrupt(self: Arc<Self>) {
        self.interrupted.cancel();
        self.rounds.close();
        self.rounds.wait().await;
    }
}
