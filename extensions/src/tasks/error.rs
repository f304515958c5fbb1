use toolrack_core::{
    Refusal, ToolError,
    extension::RpcError,
    store::{Limit, StoreError, StoreErrorKind},
    unstable::missing_scope,
};

/// Why a record could not be read or changed.
pub enum TaskError {
    /// There is none for this caller, or it is no longer this process's to write.
    Gone,
    /// The caller lacks the scope of the task's tool.
    Denied {
        tool: String,
        scope: String,
    },
    /// This server cannot run its next round, or has no memory for what is attached to it.
    Refused(RpcError),
    Full(Limit),
    Store(StoreError),
}

const UNKNOWN: &str = "You have no task with this id. It may have expired.";
const OUT_OF_REACH: &str = "The server cannot reach its store. Try again shortly.";
const BUSY: &str = "The server's store is busy. Nothing was changed. Try again shortly.";

impl TaskError {
    /// Whether the write that failed may still have been made.
    pub fn is_in_doubt(&self) -> bool {
        matches!(self, Self::Store(error) if error.kind() == StoreErrorKind::InDoubt)
    }
}

impl From<StoreError> for TaskError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl From<TaskError> for ToolError {
    fn from(error: TaskError) -> Self {
        match error {
            TaskError::Gone => Self::not_found(UNKNOWN),
            TaskError::Denied { scope, .. } => missing_scope(&scope),
            TaskError::Refused(error) => Self::unavailable(error.message),
            TaskError::Full(limit @ (Limit::OwnerLeases | Limit::TotalLeases)) => {
                Self::new("TOO_MANY_TASKS", refusal(limit))
            }
            TaskError::Full(limit) => Self::new("STORE_FULL", refusal(limit)),
            TaskError::Store(error) if error.kind() == StoreErrorKind::Busy => {
                Self::unavailable(BUSY)
            }
            TaskError::Store(error) => Self::unavailable(OUT_OF_REACH).with_source(error),
        }
    }
}

impl From<TaskError> for RpcError {
    fn from(error: TaskError) -> Self {
        match error {
            TaskError::Gone => Self::unknown_name(UNKNOWN),
            TaskError::Denied { tool, scope } => Self::denied(&tool, Some(&scope), false),
            TaskError::Refused(error) => error,
            TaskError::Full(limit) => Self::refused(Refusal::Busy, refusal(limit)),
            TaskError::Store(error) if error.kind() == StoreErrorKind::Busy => {
                Self::refused(Refusal::Busy, BUSY)
            }
            TaskError::Store(error) => {
                tracing::error!(target: "toolrack", %error, "could not reach a task");
                Self::refused(Refusal::Busy, OUT_OF_REACH)
            }
        }
    }
}

pub(super) fn setting_of(limit: Limit) -> &'static str {
    match limit {
        Limit::OwnerLeases => "MCP_MAX_TASKS_PER_CALLER",
        Limit::TotalLeases => "MCP_MAX_TASKS",
        Limit::OwnerBytes => "MCP_MAX_STORED_BYTES_PER_CALLER",
        Limit::TotalBytes => "MCP_MAX_STORED_BYTES",
        Limit::Disk => "the disk is full",
    }
}

fn refusal(limit: Limit) -> String {
    let (why, remedy) = match limit {
        Limit::OwnerLeases => (
            "You have as many tasks running as one caller may",
            "Wait for one to end, or cancel one.",
        ),
        Limit::TotalLeases => (
            "The server is running as many tasks as it may",
            "Try again later.",
        ),
        Limit::OwnerBytes => (
            "Your stored calls and results leave no room for this one",
            "Room returns as they expire.",
        ),
        Limit::TotalBytes | Limit::Disk => (
            "The server's stored calls and results leave no room for this one",
            "Room returns as they expire.",
        ),
    };
    format!("{why} ({}). Nothing was run. {remedy}", setting_of(limit))
}
