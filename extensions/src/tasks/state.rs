//! Decides each change of a call's state, with no I/O. A call starts as `Running`.
//!
//! | From | Event | To |
//! |---|---|---|
//! | `Running` | `Steps`, `StepDidNotFit`, `HandleDue` | `Running` |
//! | `Running` | `Asked` | `InputRequired` |
//! | `Running` | `Stopped` | `HandedOver` if it resumes, or else `Ended` |
//! | `Running` | `Undo` | What it was before |
//! | `Running` | `Cancel` | `Cancelling` |
//! | `Running`, `Cancelling` | `End` | `Ended` |
//! | `Running`, `Cancelling` | `Discard` | Erased |
//! | `Cancelling` | `Asked`, `Stopped`, `Undo`, `Resume`, `Abandon` | `Ended`, as cancelled |
//! | `InputRequired` | `Answer` | `InputRequired`, or with the last answer `Running` |
//! | `InputRequired` | `NextRound` | `Running` |
//! | `InputRequired`, `HandedOver` | `Cancel` | `Ended`, as cancelled |
//! | `Running`, `HandedOver` | `Resume` | `Running`, unless it may not restart and ends |
//! | `Running`, `HandedOver` | `Abandon` | `Ended` |
//!
//! Any other event changes nothing. Nor does a holder's event, unless the record is still held by
//! that run. A call that is interrupted before any client knows of it is erased.

use serde_json::{Map, Value};

use super::{
    end::StoredEnd,
    inputs::Inputs,
    task::{Attachment, Ending, Progress, RunId, State, Task, Work},
};

const MAX_RESTARTS: u32 = 3;

pub(super) enum Event {
    Request(RequestEvent),
    Holder(HolderEvent),
    /// The lease has lapsed, and this run can go on with the task.
    Resume,
    /// The lease has lapsed, and nobody can go on.
    Abandon(StoredEnd),
}

pub(super) enum RequestEvent {
    Cancel,
    /// Answers by `tasks/update`.
    Answer(Map<String, Value>),
    /// The client has sent the call again, and the steps of this many rounds have been read.
    NextRound {
        after: u32,
    },
}

pub(super) enum HolderEvent {
    Steps(Attachment),
    StepDidNotFit,
    /// The waiting client is about to be given the task's id.
    HandleDue,
    Asked {
        requests: Map<String, Value>,
        history: Attachment,
        has_steps: bool,
        progress: Option<Progress>,
    },
    End(Ending, Option<Attachment>),
    /// The function was dropped before it had ended.
    Stopped {
        can_hand_over: bool,
    },
    /// Nobody can come back for it, or it was refused and has done nothing.
    Discard,
    /// The round never began. This was the record before, if there was one.
    Undo(Option<Box<Task>>),
}

pub(super) enum Transition {
    Stay,
    Erase,
    Write(Box<Task>, Option<Attachment>),
}

/// `run` is who holds the record, or who will if the event starts a round.
pub(super) fn next(task: &Task, run: RunId, event: &Event) -> Transition {
    match (&task.state, event) {
        (_, Event::Request(event)) => on_request(task, run, event),
        (State::Running(work), Event::Holder(event)) if work.run == run => {
            while_running(task, work.clone(), event)
        }
        (State::Cancelling(work), Event::Holder(event)) if work.run == run => match event {
            HolderEvent::End(..) | HolderEvent::Discard => while_running(task, work.clone(), event),
            HolderEvent::Asked { .. } | HolderEvent::Stopped { .. } | HolderEvent::Undo(_) => {
                interrupted(task, StoredEnd::Cancelled)
            }
            _ => Transition::Stay,
        },
        (State::Ended(_) | State::InputRequired(_), _) | (_, Event::Holder(_)) => Transition::Stay,
        (State::Cancelling(_), _) => interrupted(task, StoredEnd::Cancelled),
        (_, Event::Abandon(end)) => interrupted(task, end.clone()),
        (State::Running(work) | State::HandedOver(work), Event::Resume) => {
            if !may_resume(task) {
                return interrupted(task, StoredEnd::interrupted(&task.tool));
            }
            let has_crashed = matches!(task.state, State::Running(_));
            let mut work = work.clone();
            work.run = run;
            work.restarts += u32::from(has_crashed);
            to(task, State::Running(work), None)
        }
    }
}

/// Whether a task whose lease has lapsed goes on, given a replica that has its tool.
pub(super) fn may_resume(task: &Task) -> bool {
    match &task.state {
        State::Running(work) => task.is_known && work.resumes && work.restarts < MAX_RESTARTS,
        State::HandedOver(_) => true,
        _ => false,
    }
}

fn on_request(task: &Task, run: RunId, event: &RequestEvent) -> Transition {
    match (&task.state, event) {
        // It counts as cancelled only once its function has stopped.
        (State::Running(work), RequestEvent::Cancel) => {
            to(task, State::Cancelling(work.clone()), None)
        }
        (State::InputRequired(_) | State::HandedOver(_), RequestEvent::Cancel) => {
            interrupted(task, StoredEnd::Cancelled)
        }
        (State::InputRequired(work), RequestEvent::NextRound { after })
            if work.rounds == *after =>
        {
            let mut work = work.clone();
            work.questions.clear();
            work.run = run;
            to(task, State::Running(work), None)
        }
        (State::InputRequired(work), RequestEvent::Answer(responses)) => {
            let mut work = work.clone();
            let mut accepted = Inputs::default();
            for (key, response) in responses {
                if work.questions.shift_remove(key).is_some()
                    && let Some((_, own)) = key.split_once('.')
                {
                    accepted.responses.insert(own.to_owned(), response.clone());
                }
            }
            if accepted.responses.is_empty() {
                return Transition::Stay;
            }
            let state = if work.questions.is_empty() {
                State::Running(Work { run, ..work })
            } else {
                State::InputRequired(work)
            };
            to(task, state, Some(accepted.to_json()))
        }
        _ => Transition::Stay,
    }
}

fn while_running(task: &Task, mut work: Work, event: &HolderEvent) -> Transition {
    let known = || Task {
        is_known: true,
        ..task.clone()
    };
    match event {
        HolderEvent::Steps(steps) if work.resumes => {
            to(task, State::Running(work), Some(steps.clone()))
        }
        HolderEvent::Steps(_) => Transition::Stay,
        HolderEvent::StepDidNotFit => {
            work.resumes = false;
            to(task, State::Running(work), None)
        }
        HolderEvent::HandleDue => to(&known(), State::Running(work), None),
        HolderEvent::Asked {
            requests,
            history,
            has_steps,
            progress,
        } => {
            work.rounds += 1;
            work.has_steps |= has_steps;
            work.progress.clone_from(progress);
            work.questions = (requests.iter())
                .map(|(key, request)| (format!("{}.{key}", work.rounds), request.clone()))
                .collect();
            to(task, State::InputRequired(work), Some(history.clone()))
        }
        HolderEvent::End(ending, result) => to(task, State::Ended(ending.clone()), result.clone()),
        HolderEvent::Stopped {
            can_hand_over: true,
        } if work.resumes => to(&known(), State::HandedOver(work), None),
        HolderEvent::Stopped { .. } => interrupted(task, StoredEnd::interrupted(&task.tool)),
        HolderEvent::Discard | HolderEvent::Undo(None) => Transition::Erase,
        HolderEvent::Undo(Some(before)) => Transition::Write(before.clone(), None),
    }
}

fn interrupted(task: &Task, end: StoredEnd) -> Transition {
    if !task.is_known {
        return Transition::Erase;
    }
    to(task, State::Ended(Ending::interrupted(end)), None)
}

fn to(task: &Task, state: State, attachment: Option<Attachment>) -> Transition {
    let task = Task {
        state,
        ..task.clone()
    };
    Transition::Write(Box::new(task), attachment)
}
