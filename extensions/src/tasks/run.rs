//! One round of a call that is on record: keeps its lease while it runs, and stores how it ends.

use std::{
    future::pending,
    mem::replace,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};
use toolrack_core::{
    Outcome, Output,
    extension::{CallResult, Payload},
    platform::{Instant, sleep, sleep_until, spawn},
    store::{LeaseChange, Limits},
    unstable::{CallGuard, CallState, FunctionStatus, error_with_outcome, was_refused},
};

use super::{
    channel::{ChannelEvent, StartPermit, TaskChannel},
    end::{StoredEnd, cancelled, interruption},
    error::{TaskError, setting_of},
    repository::LeasedTask,
    service::Tasks,
    wire::{TaskDelivery, delivery},
};

/// How often progress is stored, and a write that failed is tried again.
const TICK_INTERVAL: Duration = Duration::from_millis(500);
/// How often the lease is renewed, which is also how another replica's cancellation is found.
pub(super) const RENEWAL_INTERVAL: Duration = Duration::from_secs(3);

/// The request that started the call, for as long as it has had no reply.
pub(super) type WaitingRequest = Option<oneshot::Sender<CallResult>>;

pub(super) struct TaskRound {
    /// The middleware and the function.
    pub work: BoxFuture<'static, CallResult>,
    pub events: mpsc::UnboundedReceiver<ChannelEvent>,
    pub state: Arc<CallState>,
    pub guard: CallGuard,
    channel: Arc<TaskChannel>,
    tasks: Arc<Tasks>,
    /// Keeps the shutdown waiting until the end is on record.
    _busy: Box<dyn Send + Sync>,
}

enum StopReason {
    Ended(CallResult),
    /// It was cancelled, or its lease lapsed and was claimed.
    Lost,
    /// Its client left before it had been given the task's id.
    Abandoned,
    Interrupted,
}

/// What becomes of the record.
#[derive(Clone, Copy, PartialEq)]
enum Disposal {
    Release,
    HandOver,
    Erase,
}

impl TaskRound {
    pub fn new(tasks: &Arc<Tasks>, work: BoxFuture<'static, CallResult>, guard: CallGuard) -> Self {
        let (sender, events) = mpsc::unbounded_channel();
        let state = guard.state.clone();
        Self {
            channel: TaskChannel::attach(&state, Some(sender)),
            _busy: Box::new((tasks.rounds.token(), tasks.server.delay_shutdown())),
            tasks: tasks.clone(),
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
        mut leased: LeasedTask,
        permit: Option<StartPermit>,
        mut waiting: WaitingRequest,
    ) {
        let mut heartbeat = Heartbeat {
            leased: &mut leased,
            waiting: &mut waiting,
            state: &self.state,
            channel: &self.channel,
        };
        if heartbeat.waiting.is_none() || delivery(&self.state.call) == TaskDelivery::Task {
            heartbeat.detach();
        }
        if let Some(permit) = permit {
            heartbeat.permit(permit);
        }
        // The function gets a task of its own, so that one which blocks its thread does not lose
        // its lease.
        let mut work = spawn(replace(&mut self.work, Box::pin(pending())));
        let stop = tokio::select! {
            biased;
            result = &mut work => result.map_or(StopReason::Interrupted, StopReason::Ended),
            () = self.tasks.interrupted.cancelled() => StopReason::Interrupted,
            stop = heartbeat.keep(&mut self.events, self.tasks.wait) => stop,
        };
        work.abort();
        self.state.end();

        let (mut result, disposal) = self.decide(stop, &mut leased, waiting.is_some());
        self.guard.set_result(&result);
        let mut disposed = dispose(&mut leased, disposal).await;
        match (&disposed, disposal) {
            (Ok(()), Some(Disposal::HandOver)) => {
                result = leased.entry.task.summary().reply_to(&self.state.call)
            }
            (Err(TaskError::Store(error)), _) => {
                let tool = &leased.entry.task.tool;
                tracing::error!(target: "toolrack", tool, %error, "could not store how a call ended; trying again");
            }
            _ => {}
        }
        drop(self.guard);
        if let Some(reply) = waiting {
            drop(reply.send(result));
        }
        while matches!(disposed, Err(TaskError::Store(_))) && !self.tasks.interrupted.is_cancelled()
        {
            sleep(TICK_INTERVAL).await;
            disposed = dispose(&mut leased, disposal).await;
        }
    }

    /// Updates the task for how its round has stopped. Returns the result for observers and a
    /// waiting request, and what to do with the record.
    fn decide(
        &self,
        stop: StopReason,
        leased: &mut LeasedTask,
        is_awaited: bool,
    ) -> (CallResult, Option<Disposal>) {
        let task = &mut leased.entry.task;
        let function = &self.state.call.function;
        let Some(work) = &mut task.work else {
            return (Err(cancelled()), None);
        };
        work.has_steps |= self.channel.has_stepped.load(SeqCst);
        let status = self.state.status();
        // Nobody can come back for a task whose id was never given out.
        let disposal = if is_awaited && task.arguments_digest.is_none() {
            Disposal::Erase
        } else {
            Disposal::Release
        };
        let result = match stop {
            StopReason::Lost => return (Err(cancelled()), None),
            StopReason::Abandoned => return (Err(cancelled()), Some(Disposal::Erase)),
            StopReason::Interrupted => {
                let why = interruption(function.name());
                let result = Err(error_with_outcome(Outcome::Cancelled, "INTERRUPTED", &why));
                if work.resumes && leased.repository.store.is_shared() {
                    work.was_handed_over = true;
                    task.is_known = true;
                    return (result, Some(Disposal::HandOver));
                }
                task.finish(StoredEnd::interrupted(function.name()), true);
                return (result, Some(disposal));
            }
            StopReason::Ended(result) => result,
        };
        // A scope is checked, and a question asked, before a function acts.
        let was_refused =
            status == FunctionStatus::NotStarted || result.as_ref().is_err_and(was_refused);
        match result.as_ref().map(Output::payload) {
            _ if disposal == Disposal::Erase => {}
            Ok(Payload::InputRequired(asked)) => {
                work.history = asked.history.clone();
                work.rounds += 1;
                work.responses.clear();
                work.questions = (asked.requests.iter())
                    .map(|(key, request)| (format!("{}.{key}", work.rounds), request.clone()))
                    .collect();
            }
            _ if was_refused && is_awaited && !work.has_steps => {
                return (result, Some(Disposal::Erase));
            }
            _ => {
                let has_panicked = result
                    .as_ref()
                    .is_err_and(|error| error.outcome() == Outcome::Panic);
                let has_returned = status > FunctionStatus::Running && !has_panicked;
                task.finish(
                    StoredEnd::of(&result, function),
                    !(has_returned || was_refused),
                );
            }
        }
        (result, Some(disposal))
    }
}

async fn dispose(leased: &mut LeasedTask, disposal: Option<Disposal>) -> Result<(), TaskError> {
    match disposal {
        Some(Disposal::Release) => leased.release().await,
        Some(Disposal::HandOver) => {
            leased
                .write(LeaseChange::Take(Duration::ZERO), Limits::NONE)
                .await
        }
        Some(Disposal::Erase) => leased.erase().await,
        None => Ok(()),
    }
}

/// Runs beside the function: renews the lease, stores steps and progress, and sends the handle when
/// it is due.
struct Heartbeat<'a> {
    leased: &'a mut LeasedTask,
    waiting: &'a mut WaitingRequest,
    state: &'a CallState,
    channel: &'a TaskChannel,
}

impl Heartbeat<'_> {
    /// Answers the waiting request with the task's id, and returns false if its client has gone.
    fn detach(&mut self) -> bool {
        self.state.call.client.outbox.lose_reader();
        let task = || self.leased.entry.task.summary().reply_to(&self.state.call);
        (self.waiting.take()).is_none_or(|reply| reply.send(task()).is_ok())
    }

    fn permit(&self, permit: StartPermit) {
        if let Some(work) = &self.leased.entry.task.work {
            self.state.adopt_steps(&work.history);
        }
        drop(permit.send(Ok(())));
    }

    /// It returns only if the function must be stopped, and says why.
    async fn keep(
        &mut self,
        events: &mut mpsc::UnboundedReceiver<ChannelEvent>,
        wait: Duration,
    ) -> StopReason {
        let mut watcher = self.leased.repository.watcher(&self.leased.entry.task.id);
        let mut handle_due =
            (delivery(&self.state.call) == TaskDelivery::Handle).then(|| self.state.started + wait);
        let mut tick = Instant::now() + TICK_INTERVAL;
        let mut renewal = Instant::now() + RENEWAL_INTERVAL;
        // The steps that wait to be stored.
        let mut steps = Vec::new();
        loop {
            handle_due = handle_due.filter(|_| self.waiting.is_some());
            let has_key = self.leased.entry.task.has_key();
            let abandoned = async {
                match &mut self.waiting {
                    Some(reply) if !has_key => reply.closed().await,
                    _ => pending().await,
                }
            };
            tokio::select! {
                biased;
                () = watcher.ended() => return StopReason::Lost,
                () = abandoned => return StopReason::Abandoned,
                Some(event) = events.recv() => match event {
                    ChannelEvent::Begin(_, permit) => self.permit(permit),
                    ChannelEvent::Step(stored) => steps.push(stored),
                },
                () = sleep_until(handle_due.map_or(tick, |due| due.min(tick))) => {}
            }
            let now = Instant::now();
            let mut kept = Ok(());
            if now >= renewal {
                kept = self
                    .leased
                    .renew()
                    .await
                    .map(|()| renewal = now + RENEWAL_INTERVAL);
            }
            if kept.is_ok() && !steps.is_empty() {
                kept = self.store_steps().await.map(|()| steps.clear());
            }
            if kept.is_ok() && handle_due.is_some_and(|due| now >= due) {
                kept = self.store_progress(true).await;
                if kept.is_ok() && !self.detach() && !has_key {
                    return StopReason::Abandoned;
                }
            }
            if now >= tick {
                tick = now + TICK_INTERVAL;
                if kept.is_ok()
                    && self.leased.entry.task.is_known
                    && self.state.call.function.is_task()
                {
                    kept = self.store_progress(false).await;
                }
            }
            match kept {
                Ok(()) => {}
                Err(TaskError::Gone) => return StopReason::Lost,
                // The function goes on while the store is down: its lease may well still be there.
                Err(_) => sleep(TICK_INTERVAL).await,
            }
        }
    }

    async fn store_progress(&mut self, becomes_known: bool) -> Result<(), TaskError> {
        let task = &mut self.leased.entry.task;
        let report = self
            .channel
            .progress()
            .filter(|report| task.progress.as_ref() != Some(report));
        if report.is_none() && !becomes_known {
            return Ok(());
        }
        task.is_known = true;
        task.progress = report.or(task.progress.take());
        self.leased.write(LeaseChange::Keep, Limits::NONE).await
    }

    async fn store_steps(&mut self) -> Result<(), TaskError> {
        let Some(work) = self
            .leased
            .entry
            .task
            .work
            .as_mut()
            .filter(|work| work.resumes)
        else {
            return Ok(());
        };
        // The responses are among its answers by now.
        work.history = self.state.history();
        work.responses.clear();
        let limits = self.leased.repository.limits;
        let written = self.leased.write(LeaseChange::Keep, limits).await;
        let (Err(TaskError::Full(limit)), Some(work)) =
            (&written, &mut self.leased.entry.task.work)
        else {
            return written;
        };
        let tool = &self.leased.entry.task.tool;
        let setting = setting_of(*limit);
        tracing::warn!(target: "toolrack", tool, "a step does not fit in the store, so its task cannot resume ({setting})");
        (work.history, work.resumes) = Default::default();
        self.leased.write(LeaseChange::Keep, Limits::NONE).await
    }
}
