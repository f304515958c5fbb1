//! How a call on record ended.

use serde::{Deserialize, Serialize};
use serde_json::{
    Map, Value, json,
    value::{RawValue, to_raw_value},
};
use toolrack_core::{
    Content, Outcome, Output, Spec, ToolError,
    extension::{CallResult, Payload},
    unstable::{ErrorSnapshot, error_with_outcome, wrap, wrap_text},
};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredEnd {
    Done {
        result: StoredOutput,
        /// Whether its structured content goes out as `{"result": value}`.
        is_wrapped: bool,
    },
    /// An error that is the tool's result.
    Error(StoredError),
    /// The server failed, and there is no result.
    Fault(StoredError),
    Cancelled,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredOutput {
    Text(String),
    Json(String),
    Verbatim(Box<Map<String, Value>>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredError {
    pub code: String,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    whole: Option<Box<ErrorSnapshot>>,
}

impl StoredEnd {
    pub(super) fn fault(code: &str, message: impl Into<String>) -> Self {
        Self::Fault(StoredError {
            code: code.to_owned(),
            message: message.into(),
            whole: None,
        })
    }

    pub(super) fn interrupted(tool: &str) -> Self {
        Self::fault("INTERRUPTED", why_interrupted(tool))
    }

    pub(super) fn of(result: &CallResult, tool: &Spec) -> Self {
        let output = match result {
            Ok(output) => output,
            Err(error) => {
                let code = error.code().to_owned();
                let text = error.to_string();
                let message = text.strip_prefix(&format!("{code}: ")).unwrap_or(&text);
                let message = message.to_owned();
                return match error.outcome() {
                    Outcome::InternalError | Outcome::Panic => Self::fault(&code, message),
                    _ => Self::Error(StoredError {
                        code,
                        message,
                        whole: Some(Box::new(ErrorSnapshot::of(error))),
                    }),
                };
            }
        };
        let result = match output.payload() {
            Payload::Text(text) => StoredOutput::Text(text.clone()),
            Payload::Json(json) | Payload::Page(json) => StoredOutput::Json(json.clone()),
            Payload::Verbatim(result) => StoredOutput::Verbatim(result.clone()),
            Payload::Content(blocks) => StoredOutput::Verbatim(Box::new(Map::from_iter([(
                "content".to_owned(),
                json!(blocks),
            )]))),
            Payload::ContentAndJson(_) => {
                let Ok(whole) = output.to_json() else {
                    let message = format!(
                        "`{}` ran to its end, so do not call it again for the same purpose. Its result could not be kept, because its data has an integer beyond 64 bits.",
                        tool.name()
                    );
                    return Self::fault("INTERNAL_ERROR", message);
                };
                StoredOutput::Verbatim(Box::new(whole))
            }
            _ => {
                return Self::fault(
                    "INTERNAL_ERROR",
                    "The tool gave a result of the wrong kind.",
                );
            }
        };
        Self::Done {
            result,
            is_wrapped: tool.wraps_result(),
        }
    }

    /// As the result of another call of its own tool, whose reply wraps it.
    pub(super) fn into_call_result(self) -> CallResult {
        let (outcome, error) = match self {
            Self::Done { result, .. } => return Ok(result.into_output()),
            Self::Error(error) => (Outcome::ExpectedError, error),
            Self::Fault(error) => (Outcome::Unavailable, error),
            Self::Cancelled => return Err(cancelled()),
        };
        Err(error.restore(outcome))
    }

    /// As the result of `get_task_result`, which has itself done nothing wrong.
    pub(super) fn into_result(self) -> CallResult {
        match self {
            Self::Done { result, is_wrapped } => Ok(result.wrapped(is_wrapped).into_output()),
            Self::Error(error) | Self::Fault(error) => Err(error.restore(Outcome::ExpectedError)),
            Self::Cancelled => Err(ToolError::new("CANCELLED", CANCELLED)),
        }
    }

    /// The `error` of a failed task, and `None` for any other.
    pub(super) fn rpc_error(&self) -> Option<Value> {
        match self {
            Self::Fault(error) => Some(json!({ "code": -32603, "message": error.to_string() })),
            Self::Error(error) => error.whole.as_ref()?.to_rpc_error(),
            Self::Done { .. } | Self::Cancelled => None,
        }
    }

    /// The `result` of a completed task.
    pub(super) fn to_wire(&self) -> Option<Box<RawValue>> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Structured {
            content: [Content; 1],
            structured_content: Box<RawValue>,
        }
        let wire = match self {
            Self::Done { result, is_wrapped } => match result.clone().wrapped(*is_wrapped) {
                StoredOutput::Text(text) => {
                    to_raw_value(&json!({ "content": [Content::from(text)] }))
                }
                StoredOutput::Json(json) => to_raw_value(&Structured {
                    content: [json.as_str().into()],
                    structured_content: RawValue::from_string(json).ok()?,
                }),
                StoredOutput::Verbatim(whole) => to_raw_value(&whole),
            },
            Self::Error(_) if self.rpc_error().is_some() => return None,
            Self::Error(error) => {
                let error = error.clone().restore(Outcome::ExpectedError);
                to_raw_value(&ErrorSnapshot::of(&error).into_result())
            }
            Self::Fault(_) | Self::Cancelled => return None,
        };
        wire.ok()
    }
}

fn why_interrupted(tool: &str) -> String {
    format!(
        "`{tool}` was interrupted, because its server stopped or lost its store. It may have done part of its work, and a request that it had already sent may still arrive."
    )
}

pub(super) fn interruption(tool: &str) -> ToolError {
    error_with_outcome(Outcome::Cancelled, "INTERRUPTED", &why_interrupted(tool))
}

const CANCELLED: &str = "The task was cancelled. It may have done part of its work.";

pub(super) fn cancelled() -> ToolError {
    error_with_outcome(Outcome::Cancelled, "CANCELLED", CANCELLED)
}

impl StoredOutput {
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
        Output::from(match self {
            Self::Text(text) => Payload::Text(text),
            Self::Json(json) => Payload::Json(json),
            Self::Verbatim(whole) => Payload::Verbatim(whole),
        })
    }
}

impl StoredError {
    fn restore(self, outcome: Outcome) -> ToolError {
        match self.whole {
            Some(whole) => whole.restore(outcome),
            None => error_with_outcome(outcome, &self.code, &self.message),
        }
    }
}

impl std::fmt::Display for StoredError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}
