//! A server's tasks, as requests read, await and cancel them.

use std::{
    sync::{Arc, Once},
    time::Duration,
};

use tokio::sync::{Notify, Semaphore};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use toolrack_core::{
    extension::ServerHandle,
    platform::{Instant, sleep, sleep_until},
    store::{Key, Version},
    unstable::{ClientContext, Permit},
};

use super::{
    end::StoredEnd,
    entry::{TaskEntry, key_of},
    error::TaskError,
    leases::{LEASE_DURATION, RETRY_DELAY},
    options::TaskSettings,
    repository::TaskRepository,
    state::{Event, RequestEvent},
    task::RunId,
    watchers::Watcher,
};

/// How often a request asks again for the memory that a large result needs.
const MEMORY_RETRY_DELAY: Duration = Duration::from_millis(50);
/// The most writes in doubt that are followed at once. A broken store may leave every write so.
const MAX_UNDOING: usize = 1024;

pub(super) struct Tasks {
    pub repository: Arc<TaskRepository>,
    /// How long a client without the extension waits for a result in one call.
    pub wait: Duration,
    pub server: ServerHandle,
    /// Is cancelled when the shutdown's deadline has passed.
    pub interrupted: CancellationToken,
    pub takeover: Once,
    /// Tells the takeover that tasks or keys are in use.
    pub used: Arc<Notify>,
    /// Counts each round until its end is on record.
    pub rounds: TaskTracker,
    /// Has a permit for each write in doubt that may be taken back.
    pub undoing: Semaphore,
}

impl Tasks {
    /// `None` on a server without a store. It does not touch the store.
    pub fn new(settings: &TaskSettings, server: &ServerHandle) -> Option<Self> {
        let store = server.store()?.clone();
        Some(Self {
            repository: Arc::new(TaskRepository::new(store, settings, server)),
            wait: Duration::from_secs(settings.mcp_task_wait_secs.into()),
            server: server.clone(),
            interrupted: CancellationToken::new(),
            takeover: Once::new(),
            used: Arc::default(),
            rounds: TaskTracker::new(),
            undoing: Semaphore::new(MAX_UNDOING),
        })
    }

    /// The task with this id, if the client may see it.
    pub async fn find(
        self: &Arc<Self>,
        client: &ClientContext,
        id: &str,
    ) -> Result<TaskEntry, TaskError> {
        self.watch_leases();
        let entry = self.repository.get(&key_of(&client.caller, id)).await?;
        authorise(entry, client, id)
    }

    /// How it ended, with the memory that this takes. A large result may wait for that until
    /// `deadline`.
    pub async fn end_of(
        &self,
        entry: &TaskEntry,
        client: &ClientContext,
        deadline: Instant,
    ) -> Result<Option<(StoredEnd, Option<Permit>)>, TaskError> {
        loop {
            match self.repository.end_of(entry, client).await {
                Err(TaskError::Refused(_)) if Instant::now() < deadline => {
                    sleep(MEMORY_RETRY_DELAY).await;
                }
                result => return result,
            }
        }
    }

    /// Returns the task once it has ended, or as it is at `deadline`. One that had ended stays as it
    /// is.
    pub async fn cancel(
        self: &Arc<Self>,
        client: &ClientContext,
        id: &str,
        deadline: Instant,
    ) -> Result<TaskEntry, TaskError> {
        let mut watcher = self.watch(client, id);
        let mut entry = self.find(client, id).await?;
        let cancel = Event::Request(RequestEvent::Cancel);
        (self.repository)
            .apply(&mut entry, RunId::new(), &cancel)
            .await?;
        while entry.task.work().is_some()
            && let Some(changed) = self.change_before(deadline, &mut watcher).await
        {
            entry = authorise(changed, client, id)?;
        }
        Ok(entry)
    }

    pub fn watch(&self, client: &ClientContext, id: &str) -> Watcher {
        self.repository.watch(&key_of(&client.caller, id))
    }

    /// What the watcher gives next, or `None` if the request should be answered now, because of its
    /// deadline or a shutdown.
    pub async fn change_before(
        &self,
        deadline: Instant,
        watcher: &mut Watcher,
    ) -> Option<Option<TaskEntry>> {
        // A client can come back for what is in a shared store, so it need not hold up a shutdown.
        let can_come_back = self.repository.store.is_shared();
        tokio::select! {
            biased;
            () = self.server.draining(), if can_come_back => None,
            () = self.interrupted.cancelled() => None,
            () = sleep_until(deadline) => None,
            entry = watcher.changed() => Some(entry),
        }
    }

    /// Follows a write in doubt, which expected the version `expected` and was to give `run` the
    /// record. Returns the record if the write was made.
    pub async fn find_held(
        &self,
        key: &Key,
        run: RunId,
        expected: Option<Version>,
    ) -> Option<TaskEntry> {
        let mut first_answer = None;
        while !self.has_stopped() {
            match self.repository.get_stored(key).await {
                Ok(Some(entry)) if entry.task.is_held_by(run) => return Some(entry),
                // The write may still be on its way, and is made if the record is then as it was. A
                // version never comes back, but another call's record may be erased again.
                Ok(entry) => {
                    let waited = first_answer.get_or_insert_with(Instant::now).elapsed();
                    let has_moved_on = expected.is_some() && entry.map(|it| it.version) != expected;
                    if has_moved_on || waited > LEASE_DURATION {
                        return None;
                    }
                }
                Err(_) => {}
            }
            sleep(RETRY_DELAY).await;
        }
        None
    }

    /// Whether to stop trying what the store has failed to do.
    pub fn has_stopped(&self) -> bool {
        self.interrupted.is_cancelled() || self.server.endpoint(None).is_none()
    }

    /// Stops what still runs, and waits until that is on record. A task is handed over if it
    /// resumes, and fails otherwise.
    pub async fn interrupt(self: Arc<Self>) {
        self.interrupted.cancel();
        self.rounds.close();
        self.rounds.wait().await;
    }
}

/// The entry, if it is the task with this id and the client may see it.
pub(super) fn authorise(
    entry: Option<TaskEntry>,
    client: &ClientContext,
    id: &str,
) -> Result<TaskEntry, TaskError> {
    let domain = client.endpoint_domain.as_ref();
    let is_in_reach = |TaskEntry { task, .. }: &TaskEntry| {
        task.id == id && domain.is_none_or(|domain| *domain == task.domain)
    };
    let entry = entry.filter(is_in_reach).ok_or(TaskError::Gone)?;
    match &entry.task.scope {
        Some(scope) if !client.caller.has_scope(scope) => Err(TaskError::Denied {
            tool: entry.task.tool.clone(),
            scope: scope.clone(),
        }),
        _ => Ok(entry),
    }
}
