//! The first round of a call on record: creates the record, or finds that the call is a repeat.

use std::sync::Arc;

use futures_util::{FutureExt, future::BoxFuture};
use tokio::sync::oneshot;

use super::{
    end::End,
    error::TaskError,
    hold::Hold,
    keeper::Tasks,
    ledger::{Entry, LEASE, key_of},
    run::{RENEWAL, Run},
    task::Task,
};
use crate::{
    api::{ToolError, ctx::CallContext},
    call::{
        context::CallState,
        ending::Ending,
        invocation::TaskDelivery,
        pipeline::{AdmittedCall, Supervisor},
        tether::Signal,
    },
    catalog::IDEMPOTENCY_KEY,
    platform::{sleep, spawn},
    store::{Key, LeaseChange, Put},
};

enum Claim {
    /// The call is this process's to run.
    Held(Box<Hold>),
    /// It is a repeat, and ends like this.
    Repeat(Ending),
}

impl Supervisor for Tasks {
    fn run(self: Arc<Self>, round: AdmittedCall) -> BoxFuture<'static, Ending> {
        let (reply, replied) = oneshot::channel();
        spawn(self.start(round, reply).boxed());
        Box::pin(async {
            replied
                .await
                .unwrap_or_else(|_| End::Cancelled.into_ending())
        })
    }
}

impl Tasks {
    async fn start(self: Arc<Self>, round: AdmittedCall, mut reply: oneshot::Sender<Ending>) {
        let mut run = Run::new(&self, round);
        let (key, permit) = loop {
            tokio::select! {
                biased;
                ending = &mut run.work => return run.conclude(ending, reply),
                Some(signal) = run.signals.recv() => if let Signal::Begin(key, permit) = signal {
                    break (key, permit);
                },
                () = reply.closed() => return,
            }
        };
        self.keep_adopting();
        let state = run.state.clone();
        match self.claim(&state, key.as_deref(), &mut reply).await {
            Ok(Claim::Held(hold)) => run.carry(*hold, Some(permit), Some(reply)).await,
            Ok(Claim::Repeat(ending)) => run.conclude(ending, reply),
            Err(error) => {
                drop(permit.send(Err(error)));
                run.signals.close();
                let ending = (&mut run.work).await;
                run.conclude(ending, reply);
            }
        }
    }

    async fn claim(
        self: &Arc<Self>,
        state: &CallState,
        idempotency_key: Option<&str>,
        reply: &mut oneshot::Sender<Ending>,
    ) -> Result<Claim, ToolError> {
        let (call, delivery) = (&state.call, state.call.delivery());
        if idempotency_key.is_some() && call.client.caller.is_anonymous() {
            let message = format!(
                "`{}` needs credentials, to tell your retries from others' calls.",
                call.function.name()
            );
            return Err(ToolError::forbidden(message));
        }
        let new = Task::new(call, idempotency_key, state.history());
        let key = key_of(&call.client.caller, &new.id);
        let deadline = match delivery {
            TaskDelivery::Handle => state.started + self.wait,
            TaskDelivery::Task | TaskDelivery::Wait => state.deadline(),
        };
        let (mut found, mut bell) = (None::<Entry>, None);
        loop {
            let (mut task, expected) = match found {
                None => (new.clone(), None),
                Some(Entry { task, .. }) if task.arguments_digest != new.arguments_digest => {
                    return Err(reused_key());
                }
                Some(Entry { task, .. }) if task.was_cut => return Err(unknown_outcome(&task)),
                Some(Entry { task, .. }) if delivery == TaskDelivery::Task => {
                    return Ok(Claim::Repeat(Ending::Task(Box::new(task.summary()))));
                }
                Some(Entry {
                    task: Task { end: Some(end), .. },
                    ..
                }) => {
                    return Ok(Claim::Repeat(end.into_ending()));
                }
                // The next round of the same call. The steps on record count, whatever it brings.
                Some(Entry {
                    mut task, version, ..
                }) if task.questions().is_some() => {
                    task.work.iter_mut().for_each(|work| work.questions.clear());
                    (task, Some(version))
                }
                Some(Entry { task, .. }) => {
                    // The first time round, it is read again, since it had no bell when it was read.
                    let waits = match &mut bell {
                        None => bell.replace(self.bell(&task.id)).is_none(),
                        Some(bell) => tokio::select! {
                            waits = self.pause_before(deadline, bell) => waits,
                            () = reply.closed() => return Ok(Claim::Repeat(End::Cancelled.into_ending())),
                        },
                    };
                    match (waits, delivery) {
                        (true, _) => {}
                        (false, TaskDelivery::Wait) => return Err(still_running(&task)),
                        (false, _) => {
                            return Ok(Claim::Repeat(Ending::Task(Box::new(task.summary()))));
                        }
                    }
                    found = self
                        .ledger
                        .get(&key)
                        .await
                        .map_err(TaskError::into_tool_error)?;
                    bell =
                        bell.filter(|_| found.as_ref().is_some_and(|now| now.task.id == task.id));
                    continue;
                }
            };
            let _turn = (self.ledger.admission().await).map_err(TaskError::into_tool_error)?;
            let limits = self.ledger.limits_for_new(call.function.is_task());
            let put = self
                .ledger
                .put(&key, expected, &mut task, LeaseChange::Take(LEASE), limits);
            found = match put.await {
                Ok(Put::Stored(version)) => {
                    let entry = Entry { key, task, version };
                    return Ok(Claim::Held(Box::new(Hold::new(self.ledger.clone(), entry))));
                }
                Ok(Put::Conflict(None)) => None,
                Ok(Put::Conflict(Some(record))) => Some(Entry {
                    key: key.clone(),
                    task: Task::read(&record.value)?,
                    version: record.version,
                }),
                Ok(Put::Full(limit)) => return Err(TaskError::Full(limit).into_tool_error()),
                Err(error) => {
                    spawn(self.clone().withdraw(key, new.id).boxed());
                    return Err(error.into_tool_error());
                }
            };
        }
    }

    /// A write that failed may have been made. The call did not run, so it must not use up its key.
    async fn withdraw(self: Arc<Self>, key: Key, id: String) {
        for _ in 0..10 {
            match self.ledger.get(&key).await {
                Ok(Some(Entry { task, version, .. })) if task.id == id => {
                    if let Ok(true) = self.ledger.store.delete(&key, version).await {
                        return self.ledger.ring(&id, true);
                    }
                }
                Ok(_) => return,
                Err(_) => {}
            }
            sleep(RENEWAL).await;
        }
    }
}

fn reused_key() -> ToolError {
    let message =
        format!("This `{IDEMPOTENCY_KEY}` was used with other arguments, so nothing was run.");
    ToolError::new("KEY_REUSED", message)
        .with_hint("To retry that call, send its arguments unchanged. For another action, make up another key.")
}

fn unknown_outcome(Task { tool, .. }: &Task) -> ToolError {
    let message = format!(
        "The first call of `{tool}` with this key was stopped before it ended, so its outcome is unknown. It was not run again."
    );
    ToolError::new("OUTCOME_UNKNOWN", message)
        .with_hint("Check whether it took effect. Only if it did not, call again with a new key.")
}

fn still_running(Task { tool, .. }: &Task) -> ToolError {
    ToolError::new(
        "STILL_RUNNING",
        format!("The first call of `{tool}` with this key has not ended yet."),
    )
    .with_hint("Call again with the same key and arguments for its result.")
}
