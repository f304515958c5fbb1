//! One round of a call that is on record: runs it under its lease, and stores how it ends.

use std::{
    collections::HashSet,
    future::pending,
    mem::{replace, take},
    sync::{Arc, atomic::Ordering::SeqCst},
};

use futures_util::{FutureExt, future::BoxFuture};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use toolrack_core::{
    Outcome, Output, ToolError,
    extension::{CallResult, Payload},
    platform::{sleep_until, spawn},
    unstable::{CallGuard, CallState, FunctionStatus, Questions, could_not_ask},
    util::lock,
};

use super::{
    channel::{ChannelEvent, StartPermit, TaskChannel},
    end::{StoredEnd, cancelled, interruption},
    error::{TaskError, setting_of},
    holder::Holder,
    inputs::Inputs,
    leases::Stop,
    state::{Event, HolderEvent},
    task::{Ending, State},
    wire::{TaskDelivery, delivery},
};

/// The request that started the call, for as long as it has had no reply.
pub(super) type WaitingRequest = Option<oneshot::Sender<CallResult>>;

pub(super) struct TaskRound {
    /// The middleware and the function.
    pub work: BoxFuture<'static, CallResult>,
    pub events: mpsc::UnboundedReceiver<ChannelEvent>,
    pub state: Arc<CallState>,
    pub guard: CallGuard,
    /// The keys of the steps that are on record, so that none is written twice.
    pub stored_steps: HashSet<String>,
    channel: Arc<TaskChannel>,
}

enum StopReason {
    Ended(CallResult),
    Cancelled,
    /// Its client left before it had been given the task's id.
    Abandoned,
    /// The server is shutting down, or has lost the lease.
    Interrupted,
}

impl TaskRound {
    pub fn new(work: BoxFuture<'static, CallResult>, guard: CallGuard) -> Self {
        let (sender, events) = mpsc::unbounded_channel();
        let state = guard.state.clone();
        Self {
            channel: TaskChannel::attach(&state, Some(sender)),
            stored_steps: HashSet::new(),
            work,
            events,
            state,
            guard,
        }
    }

    /// Ends a call that was never put on record, such as a repeat.
    pub fn finish_unrecorded(mut self, result: CallResult, reply: oneshot::Sender<CallResult>) {
        self.guard.set_result(&result);
        drop(self);
        drop(reply.send(result));
    }

    /// Runs the round to its end, and stores how it ended. `permit` is given if the function is
    /// already waiting to start.
    pub async fn supervise(
        mut self,
        mut holder: Holder,
        permit: Option<StartPermit>,
        mut waiting: WaitingRequest,
    ) {
        holder.lease.channel.get_or_init(|| self.channel.clone());
        let stop = self.run(&mut holder, permit, &mut waiting).await;
        self.state.end();

        let (mut result, event) = self.decide(stop, &holder, waiting.is_some());
        self.guard.set_result(&result);
        let mut unstored = holder.try_to_finish(event).await;
        if matches!(holder.entry.task.state, State::HandedOver(_)) {
            result = holder.entry.summary().reply_to(&self.state.call);
        } else if unstored.is_some() && waiting.is_some() && !holder.entry.task.has_key() {
            // The client gets no id, so a later handover would resume the task for nobody.
            unstored = Some(Event::Holder(HolderEvent::Discard));
        }
        drop(self);
        if let Some(reply) = waiting {
            drop(reply.send(result));
        }
        if let Some(event) = unstored {
            holder.finish(event).await;
        }
    }

    /// It returns only once the function has stopped.
    async fn run(
        &mut self,
        holder: &mut Holder,
        permit: Option<StartPermit>,
        waiting: &mut WaitingRequest,
    ) -> StopReason {
        let is_due = waiting.is_none() || delivery(&self.state.call) == TaskDelivery::Task;
        if is_due && !self.send_handle(holder, waiting) {
            return StopReason::Abandoned;
        }
        if let Some(permit) = permit {
            drop(permit.send(Ok(())));
        }
        let lease = holder.lease.clone();
        let interrupted = holder.tasks.interrupted.clone();
        // The function gets a task of its own, so that one which blocks its thread holds up nothing
        // else.
        let work = replace(&mut self.work, Box::pin(pending()));
        let mut work = spawn(lease.clone().fence(work).boxed());
        let stop = tokio::select! {
            biased;
            result = &mut work => return result.map_or(StopReason::Interrupted, StopReason::Ended),
            () = interrupted.cancelled() => StopReason::Interrupted,
            stop = lease.stop.wait() => match stop {
                Stop::Cancelled => StopReason::Cancelled,
                Stop::Lost => {
                    let tool = self.state.call.function.name();
                    tracing::warn!(target: "toolrack", tool, "interrupted a call, because its lease is lost");
                    StopReason::Interrupted
                }
            },
            () = self.serve(holder, waiting) => StopReason::Abandoned,
        };
        work.abort();
        work.await.map_or(stop, StopReason::Ended)
    }

    /// Runs beside the function: stores its steps, and sends the handle when that is due. It returns
    /// only if nobody can ever ask for the task.
    async fn serve(&mut self, holder: &mut Holder, waiting: &mut WaitingRequest) {
        let gets_handle = delivery(&self.state.call) == TaskDelivery::Handle;
        let handle_due = self.state.started + holder.tasks.wait;
        let has_key = holder.entry.task.has_key();
        loop {
            let awaits_handle = gets_handle && waiting.is_some();
            let abandoned = async {
                match waiting {
                    Some(reply) if !has_key => reply.closed().await,
                    _ => pending().await,
                }
            };
            tokio::select! {
                biased;
                () = abandoned => return,
                () = async { sleep_until(handle_due).await }, if awaits_handle => {
                    let is_stored = holder.apply_with_retries(HolderEvent::HandleDue).await.is_ok();
                    if !is_stored {
                        pending::<()>().await;
                    }
                    if !self.send_handle(holder, waiting) {
                        return;
                    }
                }
                Some(event) = self.events.recv() => match event {
                    ChannelEvent::Begin(_, permit) => drop(permit.send(Ok(()))),
                    ChannelEvent::Step(stored) => if self.store_steps(holder).await.is_ok() {
                        let _ = stored.send(());
                    },
                },
                else => pending().await,
            }
        }
    }

    /// Answers the waiting request with the task's id. Returns false if its client has gone, and has
    /// no key to come back with.
    fn send_handle(&self, holder: &Holder, waiting: &mut WaitingRequest) -> bool {
        let call = &self.state.call;
        // A 2025 client's hang-up cancels nothing, but a handle can no longer reach it.
        let has_hung_up = call.client.outbox.has_lost_its_reader();
        call.client.outbox.lose_reader();
        let Some(reply) = waiting.take() else {
            return true;
        };
        let mut entry = holder.entry.clone();
        entry.progress = self.channel.progress();
        let is_sent = reply.send(entry.summary().reply_to(call)).is_ok();
        (is_sent && !has_hung_up) || entry.task.has_key()
    }

    async fn store_steps(&mut self, holder: &mut Holder) -> Result<(), TaskError> {
        let steps = take(&mut *lock(&self.channel.new_steps));
        if steps.is_empty() {
            return Ok(());
        }
        let steps = Inputs::new(Value::Null, json!({ "steps": Value::Object(steps) }));
        match holder
            .apply_with_retries(HolderEvent::Steps(steps.to_json()))
            .await
        {
            Ok(()) if holder.entry.task.work().is_some_and(|work| work.resumes) => {
                self.stored_steps.extend(steps.steps().cloned());
                Ok(())
            }
            Err(TaskError::Full(limit)) => {
                let tool = &holder.entry.task.tool;
                let setting = setting_of(limit);
                tracing::warn!(target: "toolrack", tool, "a step does not fit in the store, so its task cannot resume ({setting})");
                holder.apply_with_retries(HolderEvent::StepDidNotFit).await
            }
            other => other,
        }
    }

    /// The result for observers and a waiting request, and what the record is to hear.
    fn decide(
        &self,
        stop: StopReason,
        holder: &Holder,
        is_awaited: bool,
    ) -> (CallResult, HolderEvent) {
        let task = &holder.entry.task;
        let stopped = HolderEvent::Stopped {
            can_hand_over: holder.tasks.repository.store.is_shared(),
        };
        let mut result = match stop {
            StopReason::Abandoned => return (Err(cancelled()), HolderEvent::Discard),
            StopReason::Cancelled => return (Err(cancelled()), stopped),
            StopReason::Interrupted => return (Err(interruption(&task.tool)), stopped),
            StopReason::Ended(result) => result,
        };
        // Nobody can come back for a task whose id was never given out.
        if is_awaited && !task.has_key() {
            return (result, HolderEvent::Discard);
        }
        let status = self.state.status();
        let has_run = status >= FunctionStatus::Failed;
        if let Ok(Payload::InputRequired(asked)) = result.as_ref().map(Output::payload) {
            if !(has_run && task.has_key()) {
                let event = self.asked(asked);
                return (result, event);
            }
            result = Err(asked_too_late(&task.tool));
        }
        // A function checks a scope, and asks a question, before it acts. What middleware says after
        // it has run takes nothing back.
        let was_refused = match status {
            FunctionStatus::NotStarted | FunctionStatus::Refused => true,
            FunctionStatus::Running => result.as_ref().is_err_and(could_not_ask),
            FunctionStatus::Failed | FunctionStatus::Succeeded => false,
        };
        let has_steps =
            self.channel.has_stepped.load(SeqCst) || task.work().is_some_and(|it| it.has_steps);
        if was_refused && is_awaited && !has_steps {
            return (result, HolderEvent::Discard);
        }
        let lacks_scope = |error: &ToolError| error.code() == "INSUFFICIENT_SCOPE";
        if has_run && task.has_key() && result.as_ref().is_err_and(lacks_scope) {
            result = Err(refused_too_late(&task.tool));
        }
        let end = StoredEnd::of(&result, &self.state.call.function);
        // A rate limit may have met the function halfway, and its error invites a retry.
        let was_cut_short = result
            .as_ref()
            .is_err_and(|error| error.outcome() == Outcome::Panic || error.retry_after().is_some());
        let has_returned = was_refused || (has_run && !was_cut_short);
        let (ending, attachment) = Ending::new(end, !has_returned);
        (result, HolderEvent::End(ending, attachment))
    }

    fn asked(&self, asked: &Questions) -> HolderEvent {
        let mut history = asked.history.clone();
        if let Some(Value::Object(steps)) = history.get_mut("steps") {
            steps.retain(|key, _| !self.stored_steps.contains(key));
        }
        HolderEvent::Asked {
            requests: asked.requests.clone(),
            history: Inputs::new(Value::Null, history).to_json(),
            has_steps: self.channel.has_stepped.load(SeqCst),
            progress: self.channel.progress(),
        }
    }
}

fn asked_too_late(tool: &str) -> ToolError {
    let message = format!(
        "`{tool}` has run, but the server then had a question, whose answer would run it again."
    );
    ToolError::new("CANNOT_ASK", message).with_hint("Check what it did. Do not repeat it.")
}

/// A challenge for the scope would tell the client that nothing ran.
fn refused_too_late(tool: &str) -> ToolError {
    let message = format!(
        "`{tool}` has run, but you lack a scope to be given its result. It does not run again for this key."
    );
    ToolError::forbidden(message).with_hint("Check what it did. Do not repeat it.")
}
