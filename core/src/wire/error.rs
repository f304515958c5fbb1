//! JSON-RPC errors, each with the HTTP status that MCP gives it.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::revision::Revision;
use crate::{api::Refusal, util::excerpt};

/// A JSON-RPC error, with which an extension can refuse a request.
#[derive(Debug, Serialize)]
pub struct RpcError {
    pub(crate) code: i32,
    /// What the client reads.
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Box<Value>>,
    #[serde(skip)]
    pub(crate) status: u16,
    /// Why the request is turned away, or `None` for the failure of a call that ran.
    #[serde(skip)]
    pub refusal: Option<Refusal>,
    /// Whether a hook panicked before the request became a call.
    #[serde(skip)]
    pub(crate) is_panic: bool,
    /// The scope that would have let the caller in.
    #[serde(skip)]
    pub(crate) scope: Option<String>,
    /// With 429 or 503, how long the client should wait.
    #[serde(skip)]
    pub(crate) retry_after_secs: u32,
}

impl RpcError {
    fn new(code: i32, status: u16, refusal: Option<Refusal>, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            data: None,
            status,
            refusal,
            is_panic: false,
            scope: None,
            retry_after_secs: 1,
        }
    }

    /// Turns a request away.
    ///
    /// MCP reserves -32768 to -32000, so our own refusals take the HTTP status that names them,
    /// on every transport.
    pub fn refused(why: Refusal, message: impl Into<String>) -> Self {
        let status = match why {
            Refusal::Malformed => 400,
            Refusal::Unauthenticated => 401,
            Refusal::MissingScope | Refusal::ForeignSite => 403,
            Refusal::Unknown => 404,
            Refusal::TooSlow => 408,
            Refusal::TooLarge => 413,
            Refusal::RateLimited => 429,
            Refusal::Busy => 503,
        };
        Self::new(status.into(), status, Some(why), message)
    }

    /// Refuses a caller who must wait (429). The wait is also in `data`, since there is no
    /// `Retry-After` on stdio or once an event stream has begun.
    pub fn rate_limited(message: impl Into<String>, retry_after: Duration) -> Self {
        let seconds = (retry_after.as_secs_f64().ceil() as u32).max(1);
        let mut error = Self::refused(Refusal::RateLimited, message);
        error.retry_after_secs = seconds;
        error.with_data(json!({ "retryAfterSeconds": seconds }))
    }

    /// An error whose code a function has chosen. It follows the rules that revision 2026-07-28 has
    /// for some codes.
    pub(crate) fn custom(
        code: i32,
        message: String,
        data: Option<Value>,
        revision: Revision,
    ) -> Self {
        let (code, status) = match code {
            _ if !revision.is_modern() => (code, 200),
            -32002 => (-32602, 200),
            -32022..=-32020 => (code, 400),
            -32601 => (code, 404),
            _ => (code, 200),
        };
        Self {
            data: data.map(Box::new),
            ..Self::new(code, status, None, message)
        }
    }

    /// An error with a code that an extension's protocol defines. Observers hear of it if it is a `refusal`.
    pub fn with_code(
        code: i32,
        refusal: Option<Refusal>,
        message: impl Into<String>,
        data: Value,
    ) -> Self {
        Self::new(code, 200, refusal, message).with_data(data)
    }

    /// Refuses a malformed request for which HTTP has a status of its own, such as 415.
    pub fn with_http_status(status: u16, message: impl Into<String>) -> Self {
        Self::new(status.into(), status, Some(Refusal::Malformed), message)
    }

    /// The caller may not use `name`, for lack of credentials or of `scope`.
    pub fn denied(name: &str, scope: Option<&str>, is_anonymous: bool) -> Self {
        let (why, message) = match scope {
            Some(scope) if !is_anonymous => (
                Refusal::MissingScope,
                format!("insufficient_scope: `{name}` needs the scope `{scope}`."),
            ),
            Some(scope) => (
                Refusal::Unauthenticated,
                format!("`{name}` needs credentials with the scope `{scope}`."),
            ),
            None => (
                Refusal::Unauthenticated,
                format!("`{name}` needs credentials."),
            ),
        };
        Self {
            scope: scope.map(str::to_owned),
            ..Self::refused(why, message)
        }
    }

    /// The panic's own message is left to the panic hook, since it may hold anything.
    pub(crate) fn hook_panicked() -> Self {
        tracing::error!(target: "toolrack", "a hook of an extension panicked");
        Self {
            is_panic: true,
            ..Self::internal("The server failed.")
        }
    }

    pub(crate) fn parse(why: impl std::fmt::Display) -> Self {
        Self::malformed(-32700, format!("Parse error: {why}"))
    }

    /// The message is not a request that can be served (-32600).
    pub fn invalid_request(message: impl Into<String>) -> Self {
        Self::malformed(-32600, message)
    }

    pub(crate) fn invalid_meta(message: impl Into<String>) -> Self {
        Self::malformed(-32602, message)
    }

    pub(crate) fn header_mismatch(message: impl Into<String>) -> Self {
        Self::malformed(-32020, message)
    }

    pub(crate) fn unsupported_revision(requested: &str) -> Self {
        let message = format!("Unsupported protocol version: {}", excerpt(requested));
        let data = json!({ "supported": Revision::ALL.map(Revision::name), "requested": excerpt(requested) });
        Self::malformed(-32022, message).with_data(data)
    }

    fn malformed(code: i32, message: impl Into<String>) -> Self {
        Self::new(code, 400, Some(Refusal::Malformed), message)
    }

    /// The params are wrong (-32602).
    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(-32602, 200, Some(Refusal::Malformed), message)
    }

    /// The params name something that does not exist (-32602).
    pub fn unknown_name(message: impl Into<String>) -> Self {
        Self::new(-32602, 200, Some(Refusal::Unknown), message)
    }

    pub(crate) fn unknown_method(method: &str, revision: Revision) -> Self {
        // To a 2025 client, 404 means that its session has expired.
        let status = if revision.is_modern() { 404 } else { 200 };
        let message = format!("Method not found: {}", excerpt(method));
        Self::new(-32601, status, Some(Refusal::Unknown), message)
    }

    pub(crate) fn unknown_resource(message: String, uri: &str, revision: Revision) -> Self {
        let code = if revision.is_modern() { -32602 } else { -32002 };
        Self::new(code, 200, Some(Refusal::Unknown), message)
            .with_data(json!({ "uri": uri[..uri.floor_char_boundary(2048)] }))
    }

    pub(crate) fn missing_capability(message: String, required: Value) -> Self {
        Self::new(-32021, 400, None, message).with_data(json!({ "requiredCapabilities": required }))
    }

    /// The server has failed (-32603).
    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(-32603, 200, None, message)
    }

    /// Takes over the data of another server's error. It takes that error's code too, unless this
    /// error has a more specific one, or the client would read the code as a problem with its own
    /// connection or credentials.
    pub(crate) fn with_upstream(mut self, code: i32, data: Option<Value>) -> Self {
        let is_about_the_connection = matches!(code, -32700 | -32600 | -32022..=-32020 | 401 | 403);
        if self.code == -32603 && !is_about_the_connection {
            self.code = code;
        }
        self.data = data.map(Box::new).or(self.data);
        self
    }

    /// Adds a field to data of our own, which is always an object.
    pub(crate) fn with_data_field(mut self, key: &str, value: Value) -> Self {
        self.data.get_or_insert_default()[key] = value;
        self
    }

    fn with_data(mut self, data: Value) -> Self {
        self.data = Some(Box::new(data));
        self
    }
}
