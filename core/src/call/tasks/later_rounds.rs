//! Runs a task again from its record: once its questions are answered, or its process has gone.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::FutureExt;
use serde_json::{Map, Value};

use super::{
    digest,
    end::End,
    error::TaskError,
    hold::Hold,
    keeper::{Reader, Stage, Tasks},
    ledger::{Entry, KIND, LEASE},
    run::{RENEWAL, Run},
    task::{Task, Work},
};
use crate::{
    api::{Caller, Refusal},
    call::{
        access,
        invocation::{ClientContext, Invocation, Operation, Resumption, TaskDelivery},
        pipeline::{AdmittedCall, Pipeline},
        round::binding,
    },
    catalog::Primitive,
    platform::{now, sleep, spawn},
    store::{Key, LeaseChange, Limits, Put},
    wire::RpcError,
};

const MAX_RESTARTS: u32 = 3;
/// How often a process looks for records whose lease has lapsed.
const SEARCH_INTERVAL: Duration = Duration::from_secs(2);

impl Tasks {
    /// Lets it run calls. `is_eager` takes over abandoned tasks from now on, and not only after the
    /// store's first use.
    pub fn attach(self: &Arc<Self>, pipeline: &Arc<Pipeline>, is_eager: bool) {
        self.pipeline.get_or_init(|| Arc::downgrade(pipeline));
        pipeline.supervisor.get_or_init(|| self.clone());
        if is_eager && pipeline.registry.everything().has_tasks {
            self.keep_adopting();
        }
    }

    /// Takes answers to a task's open questions. With the last of them, its next round starts here,
    /// with the credentials of `client`.
    pub async fn answer(
        self: &Arc<Self>,
        reader: Reader,
        client: ClientContext,
        id: String,
        responses: Map<String, Value>,
    ) -> Result<(), TaskError> {
        let tasks = self.clone();
        // A hang-up between the write and the start of the round would strand the task.
        let answered = spawn(async move {
            while !tasks
                .try_to_answer(&reader, &client, &id, &responses)
                .await?
            {}
            Ok(())
        });
        answered
            .await
            .unwrap_or_else(|_| Err(TaskError::Refused(shutting_down())))
    }

    /// Returns false if the record changed meanwhile.
    async fn try_to_answer(
        self: &Arc<Self>,
        reader: &Reader,
        client: &ClientContext,
        id: &str,
        responses: &Map<String, Value>,
    ) -> Result<bool, TaskError> {
        let Entry {
            key,
            mut task,
            version,
        } = self.find(reader, id).await?;
        let before = task.clone();
        let Some(work) = &mut task.work else {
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
            0 => LeaseChange::Take(LEASE),
            _ => LeaseChange::End,
        };
        let version = match self
            .ledger
            .put(&key, Some(version), &mut task, lease, self.ledger.limits)
            .await?
        {
            Put::Stored(_) if lease == LeaseChange::End => return Ok(true),
            Put::Stored(version) => version,
            Put::Conflict(_) => return Ok(false),
            Put::Full(limit) => return Err(TaskError::Full(limit)),
        };
        let mut hold = Hold::new(self.ledger.clone(), Entry { key, task, version });
        match self.admit(&hold.task, Some(client)) {
            Ok(round) => self.go_on(hold, round).await?,
            Err(refusal) => {
                hold.task = before;
                hold.write(LeaseChange::End, Limits::NONE).await?;
                return Err(TaskError::Refused(refusal));
            }
        }
        Ok(true)
    }

    pub(super) fn keep_adopting(self: &Arc<Self>) {
        self.adopting
            .call_once(|| drop(spawn(adopt_for_good(Arc::downgrade(self)).boxed())));
    }

    /// Deals with one record whose lease has lapsed. Returns whether to look for another at once.
    async fn adopt(self: &Arc<Self>) -> Result<bool, TaskError> {
        let Some((key, record)) = self.ledger.store.claim(KIND, LEASE).await? else {
            return Ok(false);
        };
        // What this process cannot deal with lapses again, for another replica.
        let Ok(task) = Task::read(&record.value) else {
            return Ok(true);
        };
        let version = record.version;
        let mut hold = Hold::new(self.ledger.clone(), Entry { key, task, version });
        let round = self.admit(&hold.task, None);
        let task = &mut hold.task;
        let may_restart = |work: &&mut Work| {
            task.is_known && work.resumes && (work.was_handed_over || work.restarts < MAX_RESTARTS)
        };
        let Some(work) = task.work.as_mut().filter(may_restart) else {
            let end = End::interrupted(&task.tool);
            if let Ok(round) = round {
                round.split().1.note(&end.clone().into_ending());
            }
            task.finish(end, true);
            match task.is_known {
                true => hold.release().await?,
                false => hold.erase().await?,
            }
            return Ok(true);
        };
        if matches!(&round, Err(error) if error.refusal == Some(Refusal::Busy)) {
            return Ok(false);
        }
        work.restarts += u32::from(!std::mem::take(&mut work.was_handed_over));
        hold.write(LeaseChange::Keep, Limits::NONE).await?;
        if let Ok(round) = round {
            tracing::info!(target: "toolrack", tool = hold.task.tool, "resuming a task");
            self.go_on(hold, round).await?;
        }
        Ok(true)
    }

    async fn go_on(self: &Arc<Self>, mut hold: Hold, round: AdmittedCall) -> Result<(), TaskError> {
        let mut run = Run::new(self, round);
        let signature = digest::of_signature(&run.state.call.function);
        if (hold.task.work.iter()).all(|work| work.signature == signature) {
            spawn(run.carry(hold, None, None).boxed());
            return Ok(());
        }
        let message = format!(
            "`{}` cannot go on, because its arguments have changed since this task began. It may have done part of its work.",
            hold.task.tool
        );
        let end = End::fault("INTERRUPTED", message);
        run.guard.note(&end.clone().into_ending());
        hold.task.finish(end, true);
        hold.release().await
    }

    /// Without a `client`, it runs as the caller on record.
    fn admit(&self, task: &Task, client: Option<&ClientContext>) -> Result<AdmittedCall, RpcError> {
        let (Some(pipeline), Some(work)) = (self.pipeline(), &task.work) else {
            return Err(shutting_down());
        };
        let on_record = || Caller::from_snapshot(work.caller.clone());
        let caller = client.map_or_else(on_record, |client| client.caller.clone());
        let everything = pipeline.registry.everything();
        let function = access::find(&everything, Primitive::Tool, &task.tool, &caller)?;
        if !function.is_enabled() {
            return Err(RpcError::unknown_name(format!(
                "`{}` is disabled.",
                task.tool
            )));
        }
        let call = Invocation {
            function: function.clone(),
            operation: Operation::Run,
            arguments: work.arguments.clone(),
            uri: None,
            client: ClientContext {
                quota: client.map_or_else(|| pipeline.limits.quota(&caller), |client| client.quota),
                http: client.and_then(|client| client.http.clone()),
                capabilities: work.capabilities,
                delivery: TaskDelivery::Task,
                outbox: Arc::default(),
                log_level: None,
                trace: work.trace.clone(),
                request: None,
                caller,
            },
        };
        let resumption = (!work.history.is_null()).then(|| Resumption {
            state: Some(pipeline.cipher.seal(&work.history, &binding(&call))),
            responses: work.responses.clone(),
        });
        // After a deploy, repair may change the arguments that the state is bound to.
        let is_unchanged = work.signature == digest::of_signature(function);
        pipeline.admit(call, resumption.filter(|_| is_unchanged))
    }
}

async fn adopt_for_good(tasks: Weak<Tasks>) {
    let mut is_down = false;
    while let Some(tasks) = tasks
        .upgrade()
        .filter(|tasks| *tasks.stage.borrow() == Stage::Serving)
    {
        let pause = if is_down {
            // Leases lapse during an outage, so their holders get time to renew them after it.
            is_down = tasks
                .ledger
                .store
                .get(&Key::new(KIND, "", ""))
                .await
                .is_err();
            2 * RENEWAL
        } else {
            match tasks.adopt().await {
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
        // To a lease, a machine that has slept is an outage too.
        is_down |= now()
            .duration_since(began)
            .is_ok_and(|took| took > pause + RENEWAL);
    }
}

fn shutting_down() -> RpcError {
    RpcError::refused(Refusal::Busy, "The server is shutting down.")
}
