//! How a call on record ended.

use serde::{Deserialize, Serialize};
use serde_json::{
    Map, Value, json,
    value::{RawValue, to_raw_value},
};

use crate::{
    api::{Content, Outcome, Output, Payload, ToolError},
    call::ending::{Ending, Failed},
    catalog::Spec,
    wire::results::{ToolResult, wrap, wrap_text},
};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    Done {
        result: Stored,
        /// Whether its structured content goes out as `{"result": value}`.
        is_wrapped: bool,
    },
    /// An error that is the tool's result.
    Error(Words),
    /// The server failed, and there is no result.
    Fault(Words),
    Cancelled,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stored {
    Text(String),
    Json(String),
    Verbatim(Box<Map<String, Value>>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Words {
    pub code: String,
    pub message: String,
}

impl End {
    pub(super) fn error(code: &str, message: impl Into<String>) -> Self {
        Self::Error(Words::new(code, message))
    }

    pub(super) fn fault(code: &str, message: impl Into<String>) -> Self {
        Self::Fault(Words::new(code, message))
    }

    pub(super) fn interrupted(tool: &str) -> Self {
        let message = format!(
            "`{tool}` was interrupted, because its server stopped. It may have done part of its work."
        );
        Self::fault("INTERRUPTED", message)
    }

    pub(super) fn of(ending: &Ending, tool: &Spec) -> Self {
        let name = tool.name();
        let result = match ending {
            Ending::Done(Output(Payload::Text(text))) => Stored::Text(text.clone()),
            Ending::Done(Output(Payload::Json(json) | Payload::Page(json))) => {
                Stored::Json(json.clone())
            }
            Ending::Done(Output(Payload::Verbatim(result))) => Stored::Verbatim(result.clone()),
            Ending::Done(Output(Payload::Content(blocks))) => Stored::Verbatim(Box::new(
                Map::from_iter([("content".to_owned(), json!(blocks))]),
            )),
            Ending::Failed(Failed {
                outcome,
                code,
                text,
                ..
            }) => {
                let message = text.strip_prefix(&format!("{code}: ")).unwrap_or(text);
                return match outcome {
                    Outcome::InternalError | Outcome::Panic => Self::fault(code, message),
                    _ => Self::error(code, message),
                };
            }
            Ending::Denied(scope) => {
                return Self::error(
                    "INSUFFICIENT_SCOPE",
                    format!("`{name}` needs the scope `{scope}`."),
                );
            }
            Ending::Unsupported(_) => {
                let message = format!("`{name}` has a question that this client cannot be asked.");
                return Self::error("CANNOT_ASK", message);
            }
            Ending::Done(Output(Payload::Messages(_) | Payload::Bytes(_)))
            | Ending::Questions(_)
            | Ending::Task(_) => {
                return Self::fault(
                    "INTERNAL_ERROR",
                    "The tool gave a result of the wrong kind.",
                );
            }
        };
        let is_wrapped = tool.output.iter().any(|output| output.is_wrapped());
        Self::Done { result, is_wrapped }
    }

    /// As the ending of another call of its own tool, which wraps the result itself.
    pub(super) fn into_ending(self) -> Ending {
        let (outcome, Words { code, message }) = match self {
            Self::Done { result, .. } => return Ending::Done(result.into_output()),
            Self::Error(words) => (Outcome::ExpectedError, words),
            Self::Fault(words) => (Outcome::Unavailable, words),
            Self::Cancelled => (Outcome::Cancelled, Words::of_cancellation()),
        };
        Ending::Failed(Failed {
            outcome,
            text: format!("{code}: {message}"),
            code: code.into(),
            verbatim: None,
        })
    }

    /// As the result of `get_task_result`.
    pub(super) fn into_result(self) -> Result<Output, ToolError> {
        let words = match self {
            Self::Done { result, is_wrapped } => {
                return Ok(result.wrapped(is_wrapped).into_output());
            }
            Self::Error(words) | Self::Fault(words) => words,
            Self::Cancelled => Words::of_cancellation(),
        };
        Err(ToolError::new(words.code, words.message))
    }

    /// The `result` of a completed task.
    pub(super) fn to_wire(&self) -> Option<Box<RawValue>> {
        let result = |text: String, structured_content: Option<&RawValue>, is_error| {
            let content = &[Content::from(text)];
            to_raw_value(&ToolResult {
                content,
                structured_content,
                is_error,
            })
            .ok()
        };
        match self {
            Self::Done {
                result: stored,
                is_wrapped,
            } => match stored.clone().wrapped(*is_wrapped) {
                Stored::Text(text) => result(text, None, false),
                Stored::Json(json) => result(
                    json.clone(),
                    Some(&RawValue::from_string(json).ok()?),
                    false,
                ),
                Stored::Verbatim(whole) => to_raw_value(&whole).ok(),
            },
            Self::Error(words) => result(words.to_string(), None, true),
            Self::Fault(_) | Self::Cancelled => None,
        }
    }
}

impl Stored {
    fn wrapped(mut self, is_wrapped: bool) -> Self {
        match &mut self {
            Self::Json(json) if is_wrapped => wrap_text(json),
            Self::Verbatim(whole) if is_wrapped => {
                if let Some(value) = whole.get_mut("structuredContent") {
                    wrap(value);
                }
            }
            _ => {}
        }
        self
    }

    fn into_output(self) -> Output {
        Output(match self {
            Self::Text(text) => Payload::Text(text),
            Self::Json(json) => Payload::Json(json),
            Self::Verbatim(whole) => Payload::Verbatim(whole),
        })
    }
}

impl Words {
    fn new(code: &str, message: impl Into<String>) -> Self {
        let (code, message) = (code.to_owned(), message.into());
        Self { code, message }
    }

    fn of_cancellation() -> Self {
        Self::new(
            "CANCELLED",
            "The task was cancelled. It may have done part of its work.",
        )
    }
}

impl std::fmt::Display for Words {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}
