//! The tasks extension's messages.

use serde::Serialize;
use serde_json::{Map, Value, json, value::RawValue};

use super::results::SubscriptionMeta;

pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Working,
    InputRequired,
    Completed,
    Failed,
    Cancelled,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskFields {
    pub task_id: String,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status_message: Option<String>,
    pub created_at: String,
    pub last_updated_at: String,
    /// From its creation.
    pub ttl_ms: u64,
    pub poll_interval_ms: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_requests: Option<Map<String, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Value>,
}

/// The params of `notifications/tasks`.
#[derive(Serialize)]
pub struct TaskChanged<'a> {
    #[serde(flatten)]
    pub task: &'a TaskFields,
    #[serde(rename = "_meta")]
    pub meta: SubscriptionMeta<'a>,
}

impl TaskFields {
    /// What a client without the extension gets while it has to wait, as JSON for its model.
    pub fn handle(&self, tool: &str) -> String {
        let mut handle = json!({ "task_id": self.task_id, "status": "working" });
        if let Some(progress) = &self.status_message {
            handle["progress"] = progress.as_str().into();
        }
        handle["next_step"] = format!(
            "`{tool}` has not finished yet. Call `get_task_result` with this task_id to wait for its result, and again for as long as the status is working. Do not call `{tool}` again for it. To stop it, call `cancel_task`."
        )
        .into();
        handle.to_string()
    }
}
