//! The tasks extension's messages.

use serde::Serialize;
use serde_json::{Map, Value, json, value::RawValue};
use toolrack_core::{
    extension::{CallResult, Payload},
    unstable::Invocation,
};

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

impl TaskFields {
    /// What a client without the extension gets while it has to wait, as JSON for its model.
    pub fn handle(&self, tool: &str) -> Value {
        let mut handle = json!({ "task_id": self.task_id, "status": "working" });
        if let Some(progress) = &self.status_message {
            handle["progress"] = progress.as_str().into();
        }
        handle["next_step"] = format!(
            "`{tool}` has not finished yet. Call `get_task_result` with this task_id to wait for its result, and again for as long as the status is working. Do not call `{tool}` again for it. To stop it, call `cancel_task`."
        )
        .into();
        handle
    }

    /// The reply to the call that started the task.
    pub fn reply_to(&self, call: &Invocation) -> CallResult {
        if delivery(call) == TaskDelivery::Task {
            return Ok(Payload::Raw("task", Box::new(json!(self))).into());
        }
        let handle = self.handle(call.function.name());
        let mut result = json!({ "content": [{ "type": "text", "text": handle.to_string() }] });
        if call.client.revision.has_structured_output() {
            result["structuredContent"] = handle;
        }
        Ok(Payload::Raw("complete", Box::new(result)).into())
    }
}

/// How a client gets the result of a call.
#[derive(Clone, Copy, PartialEq)]
pub enum TaskDelivery {
    /// With the tasks extension.
    Task,
    /// In the reply if it is ready soon, and otherwise from `get_task_result`.
    Handle,
    /// In the reply, however long that takes.
    Wait,
}

pub fn delivery(call: &Invocation) -> TaskDelivery {
    if !call.function.is_task() {
        TaskDelivery::Wait
    } else if call.client.has_extension(TASKS_EXTENSION) {
        TaskDelivery::Task
    } else if call.client.has_timeout {
        TaskDelivery::Handle
    } else {
        TaskDelivery::Wait
    }
}
