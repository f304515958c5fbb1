//! The first round of a call on record: creates the record, or finds that the call is a repeat.

use std::sync::Arc;

use futures_util::{FutureExt, future::BoxFuture};
use tokio::sync::oneshot;
use toolrack_core::{
    ToolError,
    extension::{CallResult, RpcError},
    platform::{sleep, spawn},
    store::{Key, LeaseChange, Put},
    unstable::{AdmittedCall, CallRunner, CallState, Invocation},
};

use super::{
    channel::{ChannelEvent, TaskChannel},
    end::cancelled,
    error::TaskError,
    options::IDEMPOTENCY_KEY,
    repository::{LEASE_DURATION, LeasedTask, TaskEntry, key_of},
    run::{RENEWAL_INTERVAL, TaskRound},
    service::Tasks,
    task::Task,
    wire::{TASKS_EXTENSION, TaskDelivery, delivery},
};

enum FirstWrite {
    /// The call is this process's to run.
    Held(Box<LeasedTask>),
    /// It is a repeat, and ends like this.
    Repeat(CallResult),
}

/// It has no tasks on a server without a store.
pub(super) struct Runner(pub Option<Arc<Tasks>>);

impl Runner {
    /// The tasks, if this call goes on record.
    fn tasks_for(&self, call: &Invocation) -> Option<&Arc<Tasks>> {
        let is_recorded = call.function.is_at_most_once() || delivery(call) != TaskDelivery::Wait;
        self.0.as_ref().filter(|_| is_recorded)
    }
}

impl CallRunner for Runner {
    fn takes(&self, call: &Invocation) -> Result<bool, RpcError> {
        let options = call.function.options();
        if options.is_task_required && call.client.has_timeout {
            call.client
                .require_extension(TASKS_EXTENSION, call.function.name())?;
        }
        Ok(options.resume || self.tasks_for(call).is_some())
    }

    fn run(self: Arc<Self>, call: AdmittedCall) -> BoxFuture<'static, CallResult> {
        let (work, mut guard) = call.split();
        let Some(tasks) = self.tasks_for(&guard.state.call) else {
            TaskChannel::attach(&guard.state, None);
            return Box::pin(async move {
                let result = work.await;
                guard.set_result(&result);
                result
            });
        };
        let (reply, replied) = oneshot::channel();
        let round = TaskRound::new(tasks, work, guard);
        spawn(tasks.clone().start(round, reply).boxed());
        Box::pin(async { replied.await.unwrap_or_else(|_| Err(cancelled())) })
    }
}

impl Tasks {
    async fn start(self: Arc<Self>, mut run: TaskRound, mut reply: oneshot::Sender<CallResult>) {
        let (key, permit) = loop {
            tokio::select! {
                biased;
                result = &mut run.work => return run.finish_unrecorded(result, reply),
                Some(event) = run.events.recv() => if let ChannelEvent::Begin(key, permit) = event {
                    break (key, permit);
                },
                () = reply.closed() => return,
            }
        };
        self.keep_taking_over();
        let state = run.state.clone();
        match self.claim(&state, key.as_deref(), &mut reply).await {
            Ok(FirstWrite::Held(leased)) => run.supervise(*leased, Some(permit), Some(reply)).await,
            Ok(FirstWrite::Repeat(result)) => run.finish_unrecorded(result, reply),
            Err(error) => {
                drop(permit.send(Err(error)));
                run.events.close();
                let result = (&mut run.work).await;
                run.finish_unrecorded(result, reply);
            }
        }
    }

    async fn claim(
        self: &Arc<Self>,
        state: &CallState,
        idempotency_key: Option<&str>,
        reply: &mut oneshot::Sender<CallResult>,
    ) -> Result<FirstWrite, ToolError> {
        let call = &state.call;
        let delivery = delivery(call);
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
            TaskDelivery::Task | TaskDelivery::Wait => state.started + call.function.timeout(),
        };
        let mut found = None;
        let mut watcher = None;
        loop {
            let (mut task, expected) = match found {
                None => (new.clone(), None),
                Some(TaskEntry { task, .. })
                    if task.arguments_digest != new.arguments_digest
                        || task.domain != new.domain =>
                {
                    return Err(reused_key());
                }
                Some(TaskEntry { task, .. }) if task.was_interrupted => {
                    return Err(unknown_outcome(&task));
                }
                Some(TaskEntry { task, .. }) if delivery == TaskDelivery::Task => {
                    return Ok(FirstWrite::Repeat(task.summary().reply_to(call)));
                }
                Some(TaskEntry {
                    task: Task { end: Some(end), .. },
                    ..
                }) => {
                    return Ok(FirstWrite::Repeat(end.into_call_result()));
                }
                // This is the next round of the same call. The steps on record count, whatever
                // state the client brings.
                Some(TaskEntry {
                    mut task, version, ..
                }) if task.questions().is_some() => {
                    task.work.iter_mut().for_each(|work| work.questions.clear());
                    (task, Some(version))
                }
                Some(TaskEntry { task, .. }) => {
                    // On the first pass the record is read again at once, since it may have changed
                    // before there was a watcher.
                    let waits = match &mut watcher {
                        None => watcher.replace(self.repository.watcher(&task.id)).is_none(),
                        Some(watcher) => tokio::select! {
                            waits = self.pause_before(deadline, watcher) => waits,
                            () = reply.closed() => return Ok(FirstWrite::Repeat(Err(cancelled()))),
                        },
                    };
                    if !waits && delivery == TaskDelivery::Wait {
                        return Err(still_running(&task));
                    } else if !waits {
                        return Ok(FirstWrite::Repeat(task.summary().reply_to(call)));
                    }
                    found = self.repository.get(&key).await?;
                    watcher = watcher
                        .filter(|_| found.as_ref().is_some_and(|now| now.task.id == task.id));
                    continue;
                }
            };
            let _admission = self.repository.admission().await?;
            let limits = self.repository.limits_for_new(call.function.is_task());
            let lease = LeaseChange::Take(LEASE_DURATION);
            let put = (self.repository).put(&key, expected, &mut task, lease, limits);
            found = match put.await {
                Ok(Put::Stored(version)) => {
                    let entry = TaskEntry { key, task, version };
                    let leased = LeasedTask::new(self.repository.clone(), entry);
                    return Ok(FirstWrite::Held(Box::new(leased)));
                }
                Ok(Put::Conflict(None)) => None,
                Ok(Put::Conflict(Some(record))) => Some(TaskEntry::read(key.clone(), record)?),
                Ok(Put::Full(limit)) => return Err(TaskError::Full(limit).into()),
                Err(error) => {
                    spawn(self.clone().withdraw(key, new.id).boxed());
                    return Err(error.into());
                }
            };
        }
    }

    /// Deletes the record of a call whose first write failed, since that write may still have been
    /// made. The call did not run, so it must not use up its key.
    async fn withdraw(self: Arc<Self>, key: Key, id: String) {
        for _ in 0..10 {
            match self.repository.get(&key).await {
                Ok(Some(TaskEntry { task, version, .. })) if task.id == id => {
                    if let Ok(true) = self.repository.store.delete(&key, version).await {
                        return self.repository.notify_watchers(&id, true);
                    }
                }
                Ok(_) => return,
                Err(_) => {}
            }
            sleep(RENEWAL_INTERVAL).await;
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
