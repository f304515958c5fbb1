use std::{error::Error, fmt, time::Duration};

use serde_json::{Value, json};
use toolrack_core::internal::ERROR_KEY;

use crate::transport::memory::text_of_result;

/// Why a request of a [`Client`](super::Client) failed. It displays as the text that a model should
/// read, and holds nothing that a remote client would not get.
#[derive(Clone, Debug)]
pub struct ClientError(Box<Failure>);

#[derive(Clone, Debug)]
struct Failure {
    kind: ErrorKind,
    text: String,
    raw: Value,
}

/// The kind of a [`ClientError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The tool failed, or its arguments were invalid. [`ClientError::code`] says which.
    Tool,
    /// There is no such tool for this caller.
    UnknownTool,
    /// The caller is anonymous, or their credentials have expired or been revoked.
    Unauthenticated,
    /// The caller lacks a scope.
    MissingScope,
    /// The caller must [wait](ClientError::retry_after).
    RateLimited,
    /// The server is full, or has shut down.
    Busy,
    /// The function asked a question that this client has no callback for.
    CannotAsk,
    /// Any other JSON-RPC error, such as the failure of a prompt or a resource, or
    /// [`ToolError::protocol`](crate::ToolError::protocol) with a code of no other kind.
    Protocol,
    /// The call succeeded, but its result is not of the type that was asked for.
    Decode,
}

impl ClientError {
    /// For a tool's result with `isError`.
    pub(super) fn of_result(result: Value) -> Self {
        Self(Box::new(Failure {
            kind: ErrorKind::Tool,
            text: text_of_result(&result),
            raw: result,
        }))
    }

    /// For a JSON-RPC error.
    pub(super) fn of_rpc(error: Value) -> Self {
        let kind = match error["code"].as_i64() {
            Some(401) => ErrorKind::Unauthenticated,
            Some(403) => ErrorKind::MissingScope,
            Some(429) => ErrorKind::RateLimited,
            Some(503) => ErrorKind::Busy,
            Some(-32021) => ErrorKind::CannotAsk,
            _ => ErrorKind::Protocol,
        };
        Self(Box::new(Failure {
            kind,
            text: error["message"].as_str().unwrap_or_default().to_owned(),
            raw: error,
        }))
    }

    /// For a failure in the client itself.
    pub(super) fn internal(message: impl Into<String>) -> Self {
        Self::of_rpc(json!({ "code": -32603, "message": message.into() }))
    }

    pub(super) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The code of the [`ToolError`](crate::ToolError), such as `NOT_FOUND`. Without one, it is
    /// `UNAUTHORIZED`, `INSUFFICIENT_SCOPE`, `RATE_LIMITED` or else `PROTOCOL_ERROR`.
    pub fn code(&self) -> &str {
        self.field("code")
            .and_then(Value::as_str)
            .unwrap_or_else(|| match self.0.kind {
                // A verbatim result has only its text.
                ErrorKind::Tool => self.0.text.split(':').next().unwrap_or_default(),
                ErrorKind::Unauthenticated => "UNAUTHORIZED",
                ErrorKind::MissingScope => "INSUFFICIENT_SCOPE",
                ErrorKind::RateLimited => "RATE_LIMITED",
                _ => "PROTOCOL_ERROR",
            })
    }

    /// The message, without the code, the hint and the details.
    pub fn message(&self) -> &str {
        let message = self.field("message").and_then(Value::as_str);
        message.unwrap_or(&self.0.text)
    }

    /// What can be done next.
    pub fn hint(&self) -> Option<&str> {
        self.field("hint")?.as_str()
    }

    /// The details of the `ToolError`, or else the `data` of the JSON-RPC error.
    pub fn details(&self) -> Option<&Value> {
        match self.fields() {
            Some(fields) => fields.get("details"),
            None => self.0.raw.get("data"),
        }
    }

    /// The code of the JSON-RPC error. A tool's failure is a result, and has none.
    pub fn rpc_code(&self) -> Option<i32> {
        self.0.raw["code"].as_i64()?.try_into().ok()
    }

    /// How long a caller who is [rate limited](ErrorKind::RateLimited) should wait.
    pub fn retry_after(&self) -> Option<Duration> {
        let seconds = self.0.raw["data"]["retryAfterSeconds"].as_u64()?;
        Some(Duration::from_secs(seconds))
    }

    /// The tool's result or the JSON-RPC error, as a remote client would get it.
    pub fn raw(&self) -> &Value {
        &self.0.raw
    }

    pub(crate) fn text(&self) -> &str {
        &self.0.text
    }

    fn fields(&self) -> Option<&Value> {
        let raw = &self.0.raw;
        raw["_meta"].get(ERROR_KEY).or(raw["data"].get(ERROR_KEY))
    }

    fn field(&self, name: &str) -> Option<&Value> {
        self.fields()?.get(name)
    }
}

impl fmt::Display for ClientError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

impl Error for ClientError {}
