use std::fmt;

/// How a call ended.
///
/// ```
/// use toolrack::{Outcome, Refusal};
///
/// assert_eq!(Outcome::Success.to_string(), "ok");
/// assert_eq!(Outcome::Refused(Refusal::RateLimited).to_string(), "refused: rate_limited");
/// assert!(Outcome::Timeout.is_fault() && !Outcome::InvalidArguments.is_fault());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// It returned a result.
    Success,
    /// It returned an error that is meant for the model.
    ExpectedError,
    /// Its arguments did not fit the schema.
    InvalidArguments,
    /// It stopped to ask a question.
    InputRequired,
    /// It named a disabled tool.
    Disabled,
    /// It ran out of time.
    Timeout,
    /// Its client cancelled it or went away, or the server shut down.
    Cancelled,
    /// It returned [`ToolError::unavailable`](crate::ToolError::unavailable).
    Unavailable,
    /// It failed unexpectedly.
    InternalError,
    /// It panicked.
    Panic,
    /// The request was turned away.
    Refused(Refusal),
}

/// Why a request was turned away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Refusal {
    /// It had no credentials, or wrong ones (401).
    Unauthenticated,
    /// Its caller lacks a scope (403).
    MissingScope,
    /// Its `Host` or `Origin` is not allowed (403).
    ForeignSite,
    /// It is not a well-formed request of MCP.
    Malformed,
    /// It names a method, tool, prompt or resource that does not exist.
    Unknown,
    /// It took too long to arrive (408).
    TooSlow,
    /// It is too large (413).
    TooLarge,
    /// Its caller sends too many (429).
    RateLimited,
    /// The server is full or shutting down, or cannot check credentials (503).
    Busy,
}

impl Outcome {
    /// Every outcome but a refusal.
    pub const OF_CALLS: [Self; 10] = [
        Self::Success,
        Self::ExpectedError,
        Self::InvalidArguments,
        Self::InputRequired,
        Self::Disabled,
        Self::Timeout,
        Self::Cancelled,
        Self::Unavailable,
        Self::InternalError,
        Self::Panic,
    ];

    /// Its name in logs and metrics, such as `ok`.
    pub fn label(self) -> &'static str {
        match self {
            Self::Success => "ok",
            Self::ExpectedError => "tool_error",
            Self::InvalidArguments => "invalid_arguments",
            Self::InputRequired => "input_required",
            Self::Disabled => "disabled",
            Self::Timeout => "timeout",
            Self::Cancelled => "cancelled",
            Self::Unavailable => "unavailable",
            Self::InternalError => "internal_error",
            Self::Panic => "panic",
            Self::Refused(_) => "refused",
        }
    }

    /// Whether the server is to blame, and not the caller.
    pub fn is_fault(self) -> bool {
        matches!(
            self,
            Self::Timeout | Self::Unavailable | Self::InternalError | Self::Panic
        )
    }
}

impl Refusal {
    /// Every reason, in the order in which they are declared.
    pub const ALL: [Self; 9] = [
        Self::Unauthenticated,
        Self::MissingScope,
        Self::ForeignSite,
        Self::Malformed,
        Self::Unknown,
        Self::TooSlow,
        Self::TooLarge,
        Self::RateLimited,
        Self::Busy,
    ];

    /// Its name in logs and metrics, such as `rate_limited`.
    pub fn label(self) -> &'static str {
        match self {
            Self::Unauthenticated => "unauthenticated",
            Self::MissingScope => "missing_scope",
            Self::ForeignSite => "foreign_site",
            Self::Malformed => "malformed",
            Self::Unknown => "unknown",
            Self::TooSlow => "too_slow",
            Self::TooLarge => "too_large",
            Self::RateLimited => "rate_limited",
            Self::Busy => "busy",
        }
    }
}

/// Its label, and for a refusal the reason's too: `ok`, or `refused: rate_limited`.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(why) => write!(f, "refused: {}", why.label()),
            _ => f.write_str(self.label()),
        }
    }
}
