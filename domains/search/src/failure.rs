//! Why one item of a call failed.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolrack::ToolError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Code {
    InvalidInput,
    Auth,
    Quota,
    Forbidden,
    NotFound,
    RateLimited,
    Timeout,
    Network,
    Unavailable,
    Parse,
    Unsupported,
    Unknown,
}

impl Code {
    pub fn of_status(status: u64) -> Self {
        match status {
            400 | 413 | 422 => Self::InvalidInput,
            401 => Self::Auth,
            402 => Self::Quota,
            403 => Self::Forbidden,
            404 | 410 => Self::NotFound,
            408 | 504 => Self::Timeout,
            429 => Self::RateLimited,
            500..=599 => Self::Unavailable,
            _ => Self::Unknown,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::InvalidInput => "INVALID_INPUT",
            Self::Auth => "AUTH_ERROR",
            Self::Quota => "QUOTA_EXCEEDED",
            Self::Forbidden => "FORBIDDEN",
            Self::NotFound => "NOT_FOUND",
            Self::RateLimited => "RATE_LIMITED",
            Self::Timeout => "TIMEOUT",
            Self::Network => "NETWORK_ERROR",
            Self::Unavailable => "SERVICE_UNAVAILABLE",
            Self::Parse => "PARSE_ERROR",
            Self::Unsupported => "UNSUPPORTED_CONTENT",
            Self::Unknown => "UNKNOWN_ERROR",
        }
    }

    /// Whether the same request may succeed later.
    pub fn is_transient(self) -> bool {
        matches!(
            self,
            Self::RateLimited | Self::Timeout | Self::Network | Self::Unavailable
        )
    }

    /// Whether the account is at fault, so that no other request would do better.
    pub fn is_account(self) -> bool {
        matches!(self, Self::Auth | Self::Quota)
    }
}

/// What the retry policy may do about a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Retry {
    Never,
    WithBackoff,
    After(Duration),
}

/// The message is plain text, free of keys, and may quote a service.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub code: Code,
    pub message: String,
    pub retry: Retry,
    /// Whether a service or its account failed, which the operator should see in the metrics.
    pub is_fault: bool,
}

impl Failure {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            retry: Retry::Never,
            is_fault: code.is_transient() || code.is_account(),
        }
    }

    #[must_use]
    pub fn with_retry(self, retry: Retry) -> Self {
        Self { retry, ..self }
    }

    #[must_use]
    pub fn with_fault(self, is_fault: bool) -> Self {
        Self { is_fault, ..self }
    }
}

impl From<Failure> for ToolError {
    fn from(failure: Failure) -> Self {
        let hint = match failure.code {
            code if code.is_transient() => "This may pass. Try again later, or with fewer items.",
            code if code.is_account() => "Calling again will not help. Tell the user.",
            _ => "Calling again with the same arguments will not help.",
        };
        let Failure { code, message, .. } = failure;
        let error = match failure.is_fault {
            true => Self::unavailable(message).with_code(code.name()),
            false => Self::new(code.name(), message),
        };
        error.with_hint(hint)
    }
}
