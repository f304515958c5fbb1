//! Runs a task again from its record: once its questions are answered, or its process has gone.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::FutureExt;
use serde_json::{Map, Value};
use toolrack_core::{
    Refusal,
    extension::RpcError,
    platform::{now, sleep, spawn},
    store::{Key, LeaseChange, Limits, Put},
    unstable::{
        AdmittedCall, ClientContext, ResumeFrom, Resumption, admit, shutting_down, stored_client,
    },
};

use super::{
    end::StoredEnd,
    error::TaskError,
    repository::{KIND, LEASE_DURATION, LeasedTask, TaskEntry},
    run::{RENEWAL_INTERVAL, TaskRound},
    service::Tasks,
    task::{PendingWork, Task, signature_of},
    wire::TASKS_EXTENSION,
};

const MAX_RESTARTS: u32 = 3;
/// How often a process looks for records whose lease has lapsed.
const SEARCH_INTERVAL: Duration = Duration::from_secs(2);

impl Tasks {
    /// Takes answers to a task's open questions. With the last of them, its next round starts here,
    /// with the credentials of `client`.
    pub async fn answer(
        self: &Arc<Self>,
        client: ClientContext,
        id: String,
        responses: Map<String, Value>,
    ) -> Result<(), TaskError> {
        let tasks = self.clone();

        // A hang-up between the write and the start of the round would strand the task.
        let answered = spawn(async move {
            while !tasks.try_to_answer(&client, &id, &responses).await? {}
            Ok(())
        });
        answered
            .await
            .unwrap_or_else(|_| Err(TaskError::Refused(shutting_down())))
    }

    /// Stores the answers. Returns false if the record changed meanwhile, and this must be tried
    /// again.
    async fn try_to_answer(
        self: &Arc<Self>,
        client: &ClientContext,
        id: &str,
        responses: &Map<String, Value>,
    ) -> Result<bool, TaskError> {
        let mut entry = self.find(client, id).await?;
        let before = entry.task.clone();
        let Some(work) = &mut entry.task.work else {
            return Ok(true);
        };
        let open = work.questions.len();
        for (key, response) in responses {
            if let (Some(_), Some((_, own))) =
                (work.questions.shift_remove(key), key.split_once('.'))
            {
                work.responses.insert(own.to_owned(), response.clone());
            }
        }
        let lease = match work.questions.len() {
            left if left == open => return Ok(true),
            0 => LeaseChange::Take(LEASE_DURATION),
            _ => LeaseChange::End,
        };
        let repository = self.repository.clone();
        let put = repository.update(&mut entry, lease, repository.limits);
        match put.await? {
            Put::Stored(_) if lease == LeaseChange::End => return Ok(true),
            Put::Stored(_) => {}
            Put::Conflict(_) => return Ok(false),
            Put::Full(limit) => return Err(TaskError::Full(limit)),
        }
        let mut leased = LeasedTask::new(repository, entry);
        match self.admit(&leased.entry.task, Some(client)) {
            Ok(round) => self.start_round(leased, round).await?,
            Err(refusal) => {
                leased.entry.task = before;
                leased.write(LeaseChange::End, Limits::NONE).await?;
                return Err(TaskError::Refused(refusal));
            }
        }
        Ok(true)
    }

    pub(super) fn keep_taking_over(self: &Arc<Self>) {
        self.taking_over
            .call_once(|| drop(spawn(take_over_forever(Arc::downgrade(self)).boxed())));
    }

    /// Takes over one record whose lease has lapsed. Returns whether to look for another at once.
    async fn take_over(self: &Arc<Self>) -> Result<bool, TaskError> {
        let Some((key, record)) = self.repository.store.claim(KIND, LEASE_DURATION).await? else {
            return Ok(false);
        };
        // A record that this process cannot read is left to lapse again, for another replica.
        let Ok(entry) = TaskEntry::read(key, record) else {
            return Ok(true);
        };
        let mut leased = LeasedTask::new(self.repository.clone(), entry);
        let round = self.admit(&leased.entry.task, None);
        let task = &mut leased.entry.task;
        let may_restart = |work: &&mut PendingWork| {
            task.is_known && work.resumes && (work.was_handed_over || work.restarts < MAX_RESTARTS)
        };
        let Some(work) = task.work.as_mut().filter(may_restart) else {
            let end = StoredEnd::interrupted(&task.tool);
            if let Ok(round) = round {
                round.split().1.set_result(&end.clone().into_call_result());
            }
            task.finish(end, true);
            if task.is_known {
                leased.release().await?
            } else {
                leased.erase().await?
            }
            return Ok(true);
        };
        if matches!(&round, Err(error) if error.refusal == Some(Refusal::Busy)) {
            return Ok(false);
        }
        work.restarts += u32::from(!std::mem::take(&mut work.was_handed_over));
        leased.write(LeaseChange::Keep, Limits::NONE).await?;
        if let Ok(round) = round {
            tracing::info!(target: "toolrack", tool = leased.entry.task.tool, "resuming a task");
            self.start_round(leased, round).await?;
        }
        Ok(true)
    }

    async fn start_round(
        self: &Arc<Self>,
        mut leased: LeasedTask,
        round: AdmittedCall,
    ) -> Result<(), TaskError> {
        let (work, guard) = round.split();
        let mut run = TaskRound::new(self, work, guard);
        let signature = signature_of(&run.state.call.function);
        if (leased.entry.task.work.iter()).all(|work| work.signature == signature) {
            spawn(run.supervise(leased, None, None).boxed());
            return Ok(());
        }
        let message = format!(
            "`{}` cannot go on, because its arguments have changed since this task began. It may have done part of its work.",
            leased.entry.task.tool
        );
        let end = StoredEnd::fault("INTERRUPTED", message);
        run.guard.set_result(&end.clone().into_call_result());
        leased.entry.task.finish(end, true);
        leased.release().await
    }

    /// Without a `client`, it runs as the caller on record.
    fn admit(&self, task: &Task, client: Option<&ClientContext>) -> Result<AdmittedCall, RpcError> {
        let work = task.work.as_ref().ok_or_else(shutting_down)?;
        let mut client = match client {
            Some(client) => client.without_messages(),
            None => stored_client(&self.server, work.caller.clone())?,
        };
        client.capabilities = work.capabilities;
        client.extensions = vec![TASKS_EXTENSION.to_owned()];
        client.trace = work.trace.clone();
        let resumption = (!work.history.is_null()).then(|| Resumption {
            from: ResumeFrom::History(work.history.clone()),
            responses: work.responses.clone(),
        });
        admit(
            &self.server,
            &task.domain,
            &task.tool,
            work.arguments.clone(),
            client,
            resumption,
        )
    }
}

async fn take_over_forever(tasks: Weak<Tasks>) {
    let mut is_down = false;
    while let Some(tasks) = tasks.upgrade().filter(|tasks| !tasks.server.is_draining()) {
        let pause = if is_down {
            // Leases lapse during an outage, so their holders get time to renew them after it.
            let probe = Key::new(KIND, "", "");
            is_down = tasks.repository.store.get(&probe).await.is_err();
            2 * RENEWAL_INTERVAL
        } else {
            match tasks.take_over().await {
                Ok(true) | Err(TaskError::Gone) => continue,
                Err(TaskError::Store(error)) => {
                    tracing::error!(target: "toolrack", %error, "could not look for interrupted tasks");
                    is_down = true;
                    continue;
                }
                Ok(false) | Err(_) => SEARCH_INTERVAL,
            }
        };
        drop(tasks);
        let began = now();
        sleep(pause).await;
        // If the machine has been suspended, leases have lapsed as in an outage.
        is_down |= now()
            .duration_since(began)
            .is_ok_and(|took| took > pause + RENEWAL_INTERVAL);
    }
}
