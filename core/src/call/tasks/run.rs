//! One round of a call that is on record: keeps its lease while it runs, and stores how it ends.

use std::{
    future::pending,
    mem::replace,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use futures_util::future::BoxFuture;
use serde_json::Map;
use tokio::sync::{mpsc, oneshot};

use super::{
    end::End,
    error::{TaskError, setting_of},
    hold::Hold,
    keeper::{Stage, Tasks},
};
use crate::{
    api::Outcome,
    call::{
        context::CallState,
        ending::Ending,
        invocation::TaskDelivery,
        pipeline::{AdmittedCall, CallGuard},
        round::binding,
        tether::{Signal, StartPermit, Tether},
    },
    platform::{Instant, sleep, sleep_until, spawn},
    store::{LeaseChange, Limits},
};

/// How often progress is stored, and a write that failed is tried again.
const TICK: Duration = Duration::from_millis(500);
/// How often the lease is renewed, which is also how another replica's cancellation is found.
pub(super) const RENEWAL: Duration = Duration::from_secs(3);

/// The request that started the call, for as long as it has had no reply.
pub(super) type Waiting = Option<oneshot::Sender<Ending>>;

pub(super) struct Run {
    /// The middleware and the function.
    pub work: BoxFuture<'static, Ending>,
    pub signals: mpsc::UnboundedReceiver<Signal>,
    pub state: Arc<CallState>,
    pub guard: CallGuard,
    tether: Arc<Tether>,
    tasks: Arc<Tasks>,
    busy: Arc<()>,
}

enum Stop {
    Ended(Ending),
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

impl Run {
    pub fn new(tasks: &Arc<Tasks>, round: AdmittedCall) -> Self {
        let ((work, guard), (tether, signals)) = (round.split(), Tether::new());
        let state = guard.state.clone();
        Self {
            tether: state.tether.get_or_init(|| Arc::new(tether)).clone(),
            busy: tasks.runs.clone(),
            tasks: tasks.clone(),
            work,
            signals,
            state,
            guard,
        }
    }

    /// Ends a call that holds no record.
    pub fn conclude(mut self, ending: Ending, reply: oneshot::Sender<Ending>) {
        self.guard.note(&ending);
        drop(self);
        drop(reply.send(ending));
    }

    /// `permit` is given if the middleware has been passed already.
    pub async fn carry(
        mut self,
        mut hold: Hold,
        permit: Option<StartPermit>,
        mut waiting: Waiting,
    ) {
        let mut upkeep = Upkeep {
            hold: &mut hold,
            waiting: &mut waiting,
            state: &self.state,
            tether: &self.tether,
        };
        if upkeep.waiting.is_none() || self.state.call.delivery() == TaskDelivery::Task {
            upkeep.detach();
        }
        if let Some(permit) = permit {
            upkeep.permit(permit);
        }
        // On its own, so that a function that blocks its thread does not lose its lease.
        let mut work = spawn(replace(&mut self.work, Box::pin(pending())));
        let stop = tokio::select! {
            biased;
            ending = &mut work => ending.map_or(Stop::Interrupted, Stop::Ended),
            () = self.tasks.reached(Stage::Interrupting) => Stop::Interrupted,
            stop = upkeep.keep(&mut self.signals, self.tasks.wait) => stop,
        };
        work.abort();
        self.state.end();

        let (mut ending, disposal) = self.decide(stop, &mut hold, waiting.is_some());
        self.guard.note(&ending);
        let mut disposed = dispose(&mut hold, disposal).await;
        match (&disposed, disposal) {
            (Ok(()), Some(Disposal::HandOver)) => {
                ending = Ending::Task(Box::new(hold.task.summary()))
            }
            (Err(TaskError::Store(error)), _) => {
                let tool = &hold.task.tool;
                tracing::error!(target: "toolrack", tool, %error, "could not store how a call ended; trying again");
            }
            _ => {}
        }
        let (tasks, _busy) = (self.tasks.clone(), self.busy.clone());
        drop(self);
        if let Some(reply) = waiting {
            drop(reply.send(ending));
        }
        while matches!(disposed, Err(TaskError::Store(_)))
            && *tasks.stage.borrow() < Stage::Interrupting
        {
            sleep(TICK).await;
            disposed = dispose(&mut hold, disposal).await;
        }
    }

    /// Changes the task, and gives what observers and a waiting request are told.
    fn decide(&self, stop: Stop, hold: &mut Hold, is_awaited: bool) -> (Ending, Option<Disposal>) {
        let (task, function) = (&mut hold.task, &self.state.call.function);
        let Some(work) = &mut task.work else {
            return (End::Cancelled.into_ending(), None);
        };
        work.has_steps |= self.tether.has_stepped.load(SeqCst);
        let has_begun = self.tether.has_begun.load(SeqCst)
            && (function.concurrency.is_none() || self.state.permits.has_had_turn());
        // Nobody can come back for a task whose id was never given out.
        let disposal = match is_awaited && task.arguments_digest.is_none() {
            true => Disposal::Erase,
            false => Disposal::Release,
        };
        let ending = match stop {
            Stop::Lost => return (End::Cancelled.into_ending(), None),
            Stop::Abandoned => return (End::Cancelled.into_ending(), Some(Disposal::Erase)),
            Stop::Interrupted => {
                let mut ending = End::interrupted(function.name()).into_ending();
                if let Ending::Failed(failed) = &mut ending {
                    failed.outcome = Outcome::Cancelled;
                }
                if work.resumes && hold.ledger.store.is_shared() {
                    (work.was_handed_over, task.is_known) = (true, true);
                    return (ending, Some(Disposal::HandOver));
                }
                task.finish(End::interrupted(function.name()), true);
                return (ending, Some(disposal));
            }
            Stop::Ended(ending) => ending,
        };
        // A scope is checked, and a question asked, before a function acts.
        let was_refused = !has_begun
            || matches!(ending, Ending::Denied(_) | Ending::Unsupported(_))
            || ending.outcome() == Outcome::InvalidArguments;
        match &ending {
            _ if disposal == Disposal::Erase => {}
            Ending::Questions(asked) => {
                let cipher = &self.guard.pipeline.cipher;
                work.history = cipher
                    .open(&asked.request_state, &binding(&self.state.call))
                    .unwrap_or_default();
                work.rounds += 1;
                work.responses = Map::new();
                work.questions = (asked.input_requests.iter())
                    .map(|(key, request)| (format!("{}.{key}", work.rounds), request.clone()))
                    .collect();
            }
            _ if was_refused && is_awaited && !work.has_steps => {
                return (ending, Some(Disposal::Erase));
            }
            _ => {
                let has_returned =
                    self.state.function_returned.load(SeqCst) && ending.outcome() != Outcome::Panic;
                task.finish(End::of(&ending, function), !(has_returned || was_refused));
            }
        }
        (ending, Some(disposal))
    }
}

async fn dispose(hold: &mut Hold, disposal: Option<Disposal>) -> Result<(), TaskError> {
    match disposal {
        Some(Disposal::Release) => hold.release().await,
        Some(Disposal::HandOver) => {
            hold.write(LeaseChange::Take(Duration::ZERO), Limits::NONE)
                .await
        }
        Some(Disposal::Erase) => hold.erase().await,
        None => Ok(()),
    }
}

/// What goes on beside the function.
struct Upkeep<'a> {
    hold: &'a mut Hold,
    waiting: &'a mut Waiting,
    state: &'a CallState,
    tether: &'a Tether,
}

impl Upkeep<'_> {
    /// Answers the request with the task.
    fn detach(&mut self) -> bool {
        self.tether.is_detached.store(true, SeqCst);
        let task = || Ending::Task(Box::new(self.hold.task.summary()));
        (self.waiting.take()).is_none_or(|reply| reply.send(task()).is_ok())
    }

    fn permit(&self, permit: StartPermit) {
        if let Some(work) = &self.hold.task.work {
            self.state.adopt_steps(&work.history);
        }
        drop(permit.send(Ok(())));
    }

    /// Returns only to stop the function.
    async fn keep(
        &mut self,
        signals: &mut mpsc::UnboundedReceiver<Signal>,
        wait: Duration,
    ) -> Stop {
        let mut bell = self.hold.ledger.bell(&self.hold.task.id);
        let mut handle_due =
            (self.state.call.delivery() == TaskDelivery::Handle).then(|| self.state.started + wait);
        let (mut tick, mut renewal) = (Instant::now() + TICK, Instant::now() + RENEWAL);
        // The steps that wait to be stored.
        let mut steps = Vec::new();
        loop {
            handle_due = handle_due.filter(|_| self.waiting.is_some());
            let has_key = self.hold.task.has_key();
            let abandoned = async {
                match &mut self.waiting {
                    Some(reply) if !has_key => reply.closed().await,
                    _ => pending().await,
                }
            };
            tokio::select! {
                biased;
                () = bell.ended() => return Stop::Lost,
                () = abandoned => return Stop::Abandoned,
                Some(signal) = signals.recv() => match signal {
                    Signal::Begin(_, permit) => self.permit(permit),
                    Signal::Step(stored) => steps.push(stored),
                },
                () = sleep_until(handle_due.map_or(tick, |due| due.min(tick))) => {}
            }
            let now = Instant::now();
            let mut kept = Ok(());
            if now >= renewal {
                kept = self.hold.renew().await.map(|()| renewal = now + RENEWAL);
            }
            if kept.is_ok() && !steps.is_empty() {
                kept = self.store_steps().await.map(|()| steps.clear());
            }
            if kept.is_ok() && handle_due.is_some_and(|due| now >= due) {
                kept = self.store_progress(true).await;
                if kept.is_ok() && !self.detach() && !has_key {
                    return Stop::Abandoned;
                }
            }
            if now >= tick {
                tick = now + TICK;
                if kept.is_ok() && self.hold.task.is_known && self.state.call.function.is_task() {
                    kept = self.store_progress(false).await;
                }
            }
            match kept {
                Ok(()) => {}
                Err(TaskError::Gone) => return Stop::Lost,
                // The function goes on while the store is down: its lease may well still be there.
                Err(_) => sleep(TICK).await,
            }
        }
    }

    async fn store_progress(&mut self, becomes_known: bool) -> Result<(), TaskError> {
        let task = &mut self.hold.task;
        let report = self
            .tether
            .report()
            .filter(|report| task.progress.as_ref() != Some(report));
        if report.is_none() && !becomes_known {
            return Ok(());
        }
        task.is_known = true;
        task.progress = report.or(task.progress.take());
        self.hold.write(LeaseChange::Keep, Limits::NONE).await
    }

    async fn store_steps(&mut self) -> Result<(), TaskError> {
        let Some(work) = self.hold.task.work.as_mut().filter(|work| work.resumes) else {
            return Ok(());
        };
        // The responses are among its answers by now.
        (work.history, work.responses) = (self.state.history(), Map::new());
        let written = self
            .hold
            .write(LeaseChange::Keep, self.hold.ledger.limits)
            .await;
        let (Err(TaskError::Full(limit)), Some(work)) = (&written, &mut self.hold.task.work) else {
            return written;
        };
        let (tool, setting) = (&self.hold.task.tool, setting_of(*limit));
        tracing::warn!(target: "toolrack", tool, "a step does not fit in the store, so its task cannot resume ({setting})");
        (work.history, work.resumes) = Default::default();
        self.hold.write(LeaseChange::Keep, Limits::NONE).await
    }
}
