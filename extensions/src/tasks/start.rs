//! The first round of a call on record: creates the record, or finds that the call is a repeat.

use std::sync::Arc;

use futures_util::{FutureExt, future::BoxFuture};
use tokio::sync::oneshot;
use toolrack_core::{
    ToolError,
    extension::{CallResult, RpcError},
    platform::spawn,
    store::Key,
    unstable::{AdmittedCall, CallRunner, Invocation},
};

use super::{
    channel::{ChannelEvent, TaskChannel},
    end::cancelled,
    entry::{TaskEntry, key_of},
    error::TaskError,
    holder::Holder,
    leases::Moment,
    options::IDEMPOTENCY_KEY,
    repository::Written,
    run::TaskRound,
    service::Tasks,
    state::{Event, HolderEvent, RequestEvent},
    task::{RunId, State, Task},
    wire::{TASKS_EXTENSION, TaskDelivery, delivery},
};

enum FirstWrite {
    /// The call is this process's to run.
    Held(Box<Holder>),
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
        let round = TaskRound::new(work, guard);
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
        self.watch_leases();
        // A shutdown must wait for a record that is being written, too.
        let claiming = self.rounds.token();
        match self.claim(&mut run, key.as_deref(), &mut reply).await {
            Ok(FirstWrite::Held(holder)) => {
                drop(claiming);
                run.supervise(*holder, Some(permit), Some(reply)).await;
            }
            Ok(FirstWrite::Repeat(result)) => run.finish_unrecorded(result, reply),
            Err(error) => {
                drop((claiming, permit.send(Err(error))));
                run.events.close();
                let result = (&mut run.work).await;
                run.finish_unrecorded(result, reply);
            }
        }
    }

    async fn claim(
        self: &Arc<Self>,
        round: &mut TaskRound,
        idempotency_key: Option<&str>,
        reply: &mut oneshot::Sender<CallResult>,
    ) -> Result<FirstWrite, ToolError> {
        let state = round.state.clone();
        let call = &state.call;
        let delivery = delivery(call);
        if idempotency_key.is_some() && call.client.caller.is_anonymous() {
            let message = format!(
                "`{}` needs credentials, to tell your retries from others' calls.",
                call.function.name()
            );
            return Err(ToolError::forbidden(message));
        }
        let run = RunId::new();
        let (new, attachment) = Task::new(call, idempotency_key, state.history(), run);
        let key = key_of(&call.client.caller, &new.id);
        let deadline = match delivery {
            TaskDelivery::Handle => state.started + self.wait,
            TaskDelivery::Task | TaskDelivery::Wait => state.started + call.function.timeout(),
        };
        let mut found = self.repository.in_memory(&key);
        let mut watcher = None;
        let mut sent = Moment::now();
        loop {
            let Some(mut entry) = found else {
                sent = Moment::now();
                let created = (self.repository).create(&key, new.clone(), attachment.clone(), run);
                let created = created
                    .await
                    .inspect_err(|it| self.undo_after(it, &key, run, None));
                found = match created? {
                    Written::Stored(entry) => Some(entry),
                    Written::Conflict(entry) => entry,
                };
                continue;
            };
            if entry.task.is_held_by(run) {
                let holder = Holder::new(self, entry, run, sent);
                return Ok(FirstWrite::Held(Box::new(holder)));
            }
            found = match &entry.task.state {
                _ if entry.task.arguments_digest != new.arguments_digest
                    || entry.task.domain != new.domain =>
                {
                    return Err(reused_key());
                }
                State::Ended(ending) if ending.was_interrupted => {
                    return Err(unknown_outcome(&entry.task));
                }
                _ if delivery == TaskDelivery::Task => {
                    return Ok(FirstWrite::Repeat(entry.summary().reply_to(call)));
                }
                State::Ended(_) => {
                    let end = self.end_of(&entry, &call.client, deadline).await?;
                    let (end, _memory) = end.ok_or(TaskError::Gone)?;
                    return Ok(FirstWrite::Repeat(end.into_call_result()));
                }
                State::InputRequired(_) => {
                    sent = Moment::now();
                    match self.start_next_round(&mut entry, round, run).await {
                        Ok(()) => Some(entry),
                        Err(TaskError::Gone) => self.repository.get_stored(&key).await?,
                        Err(error) => return Err(error.into()),
                    }
                }
                State::Running(_) | State::Cancelling(_) | State::HandedOver(_) => {
                    let Some(watcher) = &mut watcher else {
                        // The record may have changed before there was a watcher.
                        watcher = Some(self.repository.watch(&key));
                        found = self.repository.get(&key).await?;
                        continue;
                    };
                    let changed = tokio::select! {
                        changed = self.change_before(deadline, watcher) => changed,
                        () = reply.closed() => return Ok(FirstWrite::Repeat(Err(cancelled()))),
                    };
                    match changed {
                        Some(changed) => changed,
                        None if delivery == TaskDelivery::Wait => {
                            return Err(still_running(&entry.task));
                        }
                        None => return Ok(FirstWrite::Repeat(entry.summary().reply_to(call))),
                    }
                }
            };
        }
    }

    /// Takes the lease for the next round of a call that has asked. The steps on record count,
    /// whatever state the client brings. It fails with `Gone` if the record has changed meanwhile.
    async fn start_next_round(
        self: &Arc<Self>,
        entry: &mut TaskEntry,
        round: &mut TaskRound,
        run: RunId,
    ) -> Result<(), TaskError> {
        let client = &round.state.call.client;
        let (inputs, _memory) = self.repository.inputs_of(entry, client).await?;
        let rounds = entry.task.work().map_or(0, |work| work.rounds);
        let event = Event::Request(RequestEvent::NextRound { after: rounds });
        let applied = self.repository.apply(entry, run, &event).await;
        applied.inspect_err(|error| self.undo_after(error, &entry.key, run, Some(entry)))?;
        if entry.task.is_held_by(run) {
            round.state.adopt_steps(&inputs.history);
            round.stored_steps.extend(inputs.steps().cloned());
        }
        Ok(())
    }

    /// If a write that was to start a round may have been made although it failed, this takes it
    /// back. The round did not run, so a retry must be able to.
    fn undo_after(
        self: &Arc<Self>,
        error: &TaskError,
        key: &Key,
        run: RunId,
        before: Option<&TaskEntry>,
    ) {
        if error.is_in_doubt() {
            spawn(self.clone().undo(key.clone(), run, before.cloned()).boxed());
        }
    }

    async fn undo(self: Arc<Self>, key: Key, run: RunId, before: Option<TaskEntry>) {
        // Without this, a call whose write was made counts as interrupted, which is safe too.
        let Ok(_permit) = self.undoing.try_acquire() else {
            return;
        };
        let expected = before.as_ref().map(|before| before.version);
        let Some(entry) = self.find_held(&key, run, expected).await else {
            return;
        };
        // As its holder, so that the lease does not lapse if this write fails too.
        let mut holder = Holder::new(&self, entry, run, Moment::now());
        let event = HolderEvent::Undo(before.map(|it| Box::new(it.task)));
        if let Some(event) = holder.try_to_finish(event).await {
            holder.finish(event).await;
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
        "The first call of `{tool}` with this key was stopped before it ended, so its outcome is unknown. It does nothing more, but a request that it had already sent may still arrive. It was not run again."
    );
    ToolError::new("OUTCOME_UNKNOWN", message)
        .with_hint("Allow time for such a request, and then check whether it took effect. Only if it did not, call again with a new key.")
}

fn still_running(Task { tool, .. }: &Task) -> ToolError {
    ToolError::new(
        "STILL_RUNNING",
        format!("The first call of `{tool}` with this key has not ended yet."),
    )
    .with_hint("Call again with the same key and arguments for its result.")
}
