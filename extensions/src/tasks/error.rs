use toolrack_core::{
    Refusal, ToolError,
    extension::RpcError,
    store::{Limit, StoreError},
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
    /// The task's next round was turned away.
    Refused(RpcError),
    Full(Limit),
    Store(StoreError),
}

const UNKNOWN: &str = "You have no task with this id. It may have expired.";
const OUT_OF_REACH: &str = "The server cannot reach its store. Try again shortly.";

impl From<StoreError> for TaskError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl TaskError {
    pub(super) fn into_tool_error(self) -> ToolError {
        match self {
            Self::Gone => ToolError::not_found(UNKNOWN),
            Self::Denied { scope, .. } => missing_scope(&scope),
            Self::Refused(error) => ToolError::unavailable(error.message),
            Self::Full(limit @ (Limit::OwnerLeases | Limit::TotalLeases)) => {
                ToolError::new("TOO_MANY_TASKS", refusal(limit))
            }
            Self::Full(limit) => ToolError::new("STORE_FULL", refusal(limit)),
            Self::Store(error) => ToolError::unavailable(OUT_OF_REACH).with_source(error),
        }
    }

    pub fn into_rpc_error(self) -> RpcError {
        match self {
            Self::Gone => RpcError::unknown_name(UNKNOWN),
            Self::Denied { tool, scope } => RpcError::denied(&tool, Some(&scope), false),
            Self::Refused(error) => error,
            Self::Full(limit) => RpcError::refused(Refusal::Busy, refusal(limit)),
            Self::Store(error) => {
                tracing::error!(target: "toolrack", %error, "could not reach a task");
                RpcError::refused(Refusal::Busy, OUT_OF_REACH)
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
        Limit::TotalBytes => (
            "The server's stored calls and results leave no room for this one",
            "Room returns as they expire.",
        ),
    };
    format!("{why} ({}). Nothing was run. {remedy}", setting_of(limit))
}
