//! How a call ends, in words that its client may read.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use crate::{
    api::{
        Outcome, Output, Redactor, Refusal, ToolError,
        ctx::Capability,
        error::{ErrorKind, Expected, Failure, Verbatim, causes},
    },
    catalog::Spec,
    util::{Panicked, random},
    wire::{results::InputRequired, tasks::TaskFields},
};

pub enum Ending {
    Done(Output),
    Failed(Failed),
    Questions(Box<InputRequired>),
    /// The function asked something that this client cannot be asked.
    Unsupported(Capability),
    /// The function found that the caller lacks this scope.
    Denied(String),
    /// It goes on as this task.
    Task(Box<TaskFields>),
}

pub struct Failed {
    pub outcome: Outcome,
    pub code: Cow<'static, str>,
    pub text: String,
    pub verbatim: Option<Box<Verbatim>>,
}

impl Failed {
    /// As a tool's result, if it has more content than its text.
    pub fn verbatim_result(&self) -> Option<Map<String, Value>> {
        let Verbatim::Content(more) = self.verbatim.as_deref()? else {
            return None;
        };
        let text = json!({ "type": "text", "text": self.text });
        let content = [text].into_iter().chain(more.iter().cloned()).collect();
        Some(Map::from_iter([("content".to_owned(), content)]))
    }
}

/// What a call that has failed may have changed. A model that is not told would simply call again.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    /// The function only reads, or has not started.
    None,
    /// It has started, and has failed or been stopped.
    Unknown,
    /// It has succeeded, and the failure came after that.
    Complete,
}

pub const CHECK_BEFORE_RETRY: &str = "Check whether it took effect before you call it again.";

impl Ending {
    pub(super) fn outcome(&self) -> Outcome {
        match self {
            Self::Done(_) | Self::Task(_) => Outcome::Success,
            Self::Failed(failed) => failed.outcome,
            Self::Questions(_) => Outcome::InputRequired,
            Self::Unsupported(_) => Outcome::ExpectedError,
            Self::Denied(_) => Outcome::Refused(Refusal::MissingScope),
        }
    }

    /// Logs a fault of the server, and keeps its cause and every secret from the client.
    pub(super) fn of_error(
        error: ToolError,
        spec: &Spec,
        effect: Effect,
        redactor: &Redactor,
    ) -> Self {
        let (domain, tool) = (spec.domain(), spec.name());
        let shown = |outcome, shown: Expected| Failed {
            outcome,
            text: match outcome {
                // These quote only the caller's own text, where a redaction would confirm a guess.
                Outcome::InvalidArguments => shown.to_string(),
                _ => redactor.redact(shown.to_string()),
            },
            code: shown.code,
            verbatim: shown.verbatim.and_then(|verbatim| {
                let json = serde_json::to_string(&verbatim).ok()?;
                serde_json::from_str(&redactor.redact(json)).ok()
            }),
        };
        Self::Failed(match *error.0 {
            Failure::Expected(expected) => match expected.kind {
                ErrorKind::Tool | ErrorKind::Absent => shown(Outcome::ExpectedError, expected),
                ErrorKind::InvalidArguments => shown(Outcome::InvalidArguments, expected),
                ErrorKind::Disabled => shown(Outcome::Disabled, expected),
                ErrorKind::Timeout => shown(Outcome::Timeout, expected),
                ErrorKind::MissingScope(scope) => return Self::Denied(scope),
            },
            Failure::Unavailable {
                shown: said,
                source,
            } => {
                let error = redactor.redact(said.message.clone());
                let source = source.map(|source| redactor.redact(format!("{source:#}")));
                tracing::error!(target: "toolrack", domain, tool, error, source, "unavailable");
                shown(Outcome::Unavailable, said)
            }
            Failure::Internal(cause) => {
                let error_id = format!("{:016x}", random());
                let error = redactor.redact(format!("{cause:#}"));
                tracing::error!(target: "toolrack", error_id, domain, tool, error, "internal error");
                let what = match effect {
                    Effect::None => "The server failed.".to_owned(),
                    Effect::Unknown => format!(
                        "`{tool}` started, and may have taken effect. {CHECK_BEFORE_RETRY} The server failed."
                    ),
                    Effect::Complete => format!(
                        "`{tool}` ran to its end, so do not call it again for the same purpose. The server could not send its result."
                    ),
                };
                Failed {
                    outcome: match causes(&cause).any(|cause| cause.is::<Panicked>()) {
                        true => Outcome::Panic,
                        false => Outcome::InternalError,
                    },
                    code: "INTERNAL_ERROR".into(),
                    verbatim: None,
                    text: format!(
                        "INTERNAL_ERROR: {what} Its log has the cause under the id {error_id}."
                    ),
                }
            }
        })
    }
}
