use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Outcome, ToolError,
    error::{ERROR_KEY, RpcKind},
};

/// What may be stored of an error that has been logged and redacted, so that its reply can be sent
/// again. It has no source, and no verbatim parts.
#[derive(Clone, Serialize, Deserialize)]
pub struct ErrorSnapshot {
    code: String,
    message: String,
    hint: Option<String>,
    details: Option<Value>,
    shows_only_message: bool,
    rpc: Option<RpcKind>,
}

impl ErrorSnapshot {
    /// What may be stored of an error.
    pub fn of(error: &ToolError) -> Self {
        let own = &error.0;
        Self {
            code: own.code.to_string(),
            message: own.message.clone(),
            hint: own.hint.clone(),
            details: own.details.clone(),
            shows_only_message: own.shows_only_message,
            rpc: own.rpc,
        }
    }

    /// The error, which observers count under `outcome`.
    pub fn restore(self, outcome: Outcome) -> ToolError {
        let mut error = ToolError::with_outcome(outcome, self.code, self.message);
        error.0.hint = self.hint;
        error.0.details = self.details;
        error.0.shows_only_message = self.shows_only_message;
        error.0.rpc = self.rpc;
        error
    }

    /// The error as a JSON-RPC error, if it is one.
    pub fn to_rpc_error(&self) -> Option<Value> {
        let kind = self.rpc?;
        let error = self.clone().restore(Outcome::ExpectedError);
        let mut wire = json!({ "code": error.rpc_code(), "message": self.message });
        match (kind, &self.details) {
            (RpcKind::Protocol { .. }, None) => {}
            (RpcKind::Protocol { .. }, Some(data)) => wire["data"] = data.clone(),
            (RpcKind::RateLimited { retry_after }, _) => {
                let seconds = (retry_after.as_secs_f64().ceil() as u32).max(1);
                wire["data"] = json!({ "retryAfterSeconds": seconds, ERROR_KEY: error.fields() });
            }
        }
        Some(wire)
    }

    /// The error as the result of `tools/call`.
    pub fn into_result(self) -> Value {
        let error = self.restore(Outcome::ExpectedError);
        json!({
            "content": [{ "type": "text", "text": error.to_string() }],
            "isError": true,
            "_meta": { ERROR_KEY: error.fields() },
        })
    }
}
