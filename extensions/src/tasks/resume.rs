//! Runs a task again from its record: once its questions are answered, or its process has gone.

use std::sync::Arc;

use futures_util::FutureExt;
use serde_json::{Map, Value};
use tokio::sync::oneshot;
use toolrack_core::{
    Refusal,
    extension::{Function, RpcError},
    platform::{sleep, spawn},
    unstable::{
        AdmittedCall, ClientContext, ResumeFrom, Resumption, admit, find_tool, shutting_down,
        stored_client,
    },
};

use super::{
    end::StoredEnd,
    entry::{TaskEntry, key_of},
    error::TaskError,
    holder::Holder,
    leases::{Moment, RETRY_DELAY},
    run::TaskRound,
    service::{Tasks, authorise},
    state::{Event, HolderEvent, RequestEvent},
    task::{Ending, RunId, Task, Work, signature_of},
    wire::TASKS_EXTENSION,
};

impl Tasks {
    /// Takes answers to a task's open questions. With the last of them, its next round starts here,
    /// with the credentials of `client`.
    pub async fn answer(
        self: &Arc<Self>,
        client: &ClientContext,
        id: &str,
        responses: Map<String, Value>,
    ) -> Result<(), TaskError> {
        self.watch_leases();
        // Another replica may have shown a question that this one has not yet heard is stored.
        let entry = self
            .repository
            .get_stored(&key_of(&client.caller, id))
            .await?;
        let entry = authorise(entry, client, id)?;
        if entry.task.questions().is_none() {
            return Ok(());
        }
        self.tool_of(&entry.task, client)
            .map_err(TaskError::Refused)?;
        let event = Event::Request(RequestEvent::Answer(responses));
        self.go_on(entry, event, client.without_messages()).await
    }

    /// Stores `event`, and runs the round if that starts one. If the write is in doubt, this fails,
    /// but still runs the round if the write turns out to be made, since nobody else would.
    pub async fn go_on(
        self: &Arc<Self>,
        mut entry: TaskEntry,
        event: Event,
        client: ClientContext,
    ) -> Result<(), TaskError> {
        let (reply, replied) = oneshot::channel();
        let tasks = self.clone();
        let round = async move {
            let run = RunId::new();
            let sent = Moment::now();
            let applied = tasks.repository.apply(&mut entry, run, &event).await;
            let is_in_doubt = applied.as_ref().is_err_and(TaskError::is_in_doubt);
            let is_held = applied.is_ok() && entry.task.is_held_by(run);
            let mut holder = is_held.then(|| Holder::new(&tasks, entry.clone(), run, sent));
            drop(reply.send(applied));
            if is_in_doubt {
                let held = tasks.find_held(&entry.key, run, Some(entry.version)).await;
                holder = held.map(|entry| Holder::new(&tasks, entry, run, sent));
            }
            drop((entry, event));
            if let Some(holder) = holder {
                run_from_record(holder, client).await;
            }
        };
        spawn(self.rounds.track_future(round).boxed());
        let stopped = |_| Err(TaskError::Refused(shutting_down()));
        replied.await.unwrap_or_else(stopped)
    }

    /// The task's tool, if this server can run it for the client.
    pub fn tool_of(&self, task: &Task, client: &ClientContext) -> Result<Arc<Function>, RpcError> {
        find_tool(&self.server, &task.domain, &task.tool, &client.caller)
    }

    /// The caller on record, as a client that has no request open.
    pub fn client_of(&self, work: &Work) -> Result<ClientContext, RpcError> {
        let mut client = stored_client(&self.server, work.caller.clone())?;
        client.trace.clone_from(&work.trace);
        Ok(client)
    }
}

async fn run_from_record(mut holder: Holder, client: ClientContext) {
    let tasks = holder.tasks.clone();
    let admitted = tokio::select! {
        biased;
        () = tasks.interrupted.cancelled() => None,
        _ = holder.lease.stop.wait() => None,
        admitted = admit_when_possible(&holder, client) => Some(admitted),
    };
    let event = match admitted {
        Some(Ok(round)) => return round.supervise(holder, None, None).await,
        Some(Err(end)) => HolderEvent::End(Ending::interrupted(end), None),
        None => HolderEvent::Stopped {
            can_hand_over: tasks.repository.store.is_shared(),
        },
    };
    if let Some(event) = holder.try_to_finish(event).await {
        holder.finish(event).await;
    }
}

/// Waits for the store, for memory and for a slot. The error is how the task ends instead.
async fn admit_when_possible(
    holder: &Holder,
    mut client: ClientContext,
) -> Result<TaskRound, StoredEnd> {
    let Holder { tasks, entry, .. } = holder;
    let tool = &entry.task.tool;
    let Some(work) = entry.task.work() else {
        return Err(StoredEnd::interrupted(tool));
    };
    client.capabilities = work.capabilities;
    client.extensions = vec![TASKS_EXTENSION.to_owned()];
    client.trace.clone_from(&work.trace);
    while !tasks.has_stopped() {
        // If the record is gone or has changed, the lease is about to say so.
        if let Ok((inputs, memory)) = tasks.repository.inputs_of(entry, &client).await {
            let steps = inputs.steps().cloned().collect();
            let resumption = (!inputs.history.is_null()).then_some(Resumption {
                from: ResumeFrom::History(inputs.history),
                responses: inputs.responses,
            });
            let arguments = inputs.arguments;
            let admitted = tasks.tool_of(&entry.task, &client).and_then(|tool| {
                admit(
                    &tasks.server,
                    tool,
                    arguments,
                    client.clone(),
                    resumption,
                    memory,
                )
            });
            match admitted {
                Ok(call) => {
                    let mut round = unless_changed(call, work)?;
                    round.stored_steps = steps;
                    return Ok(round);
                }
                Err(error) if error.refusal == Some(Refusal::Busy) => {}
                Err(error) => {
                    return Err(cannot_go_on(tool, &format!("of this: {}", error.message)));
                }
            }
        }
        sleep(RETRY_DELAY).await;
    }
    Err(StoredEnd::interrupted(tool))
}

fn unless_changed(call: AdmittedCall, work: &Work) -> Result<TaskRound, StoredEnd> {
    let (future, guard) = call.split();
    let mut round = TaskRound::new(future, guard);
    let function = &round.state.call.function;
    if signature_of(function) == work.signature {
        return Ok(round);
    }
    let end = cannot_go_on(
        function.name(),
        "its arguments have changed since this task began.",
    );
    round.guard.set_result(&end.clone().into_call_result());
    Err(end)
}

fn cannot_go_on(tool: &str, why: &str) -> StoredEnd {
    let message =
        format!("`{tool}` cannot go on, because {why} It may have done part of its work.");
    StoredEnd::fault("INTERRUPTED", message)
}
