//! The settings of tasks, and what their options change in a tool.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use toolrack_core::Definition;

/// The argument of an `at_most_once` tool that tells a repeat from a new call.
pub(super) const IDEMPOTENCY_KEY: &str = "idempotency_key";
/// It does not say that keys must differ, since a model would then change the key on a retry too.
const KEY_DESCRIPTION: &str = "A name that you make up for this one action, such as a UUID. If you retry the action, send the same key and arguments: it will not be done twice.";
const DEFAULT_TASK_TIMEOUT: Duration = Duration::from_secs(60 * 60);

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct TaskSettings {
    /// How long a client without the tasks extension waits for a task before it gets a task_id to
    /// come back with, in seconds. Keep it below the client's own timeout.
    #[schemars(range(max = 86_400))]
    pub mcp_task_wait_secs: u32,
    /// How long a task's result is kept, in seconds.
    #[schemars(range(min = 1, max = 31_536_000))]
    pub mcp_task_ttl_secs: u32,
    /// The most tasks that run at once, on all replicas together.
    #[schemars(range(min = 1))]
    pub mcp_max_tasks: u32,
    /// The most of those that one caller may have.
    #[schemars(range(min = 1))]
    pub mcp_max_tasks_per_caller: u32,
}

impl Default for TaskSettings {
    fn default() -> Self {
        Self {
            mcp_task_wait_secs: 45,
            mcp_task_ttl_secs: 86_400,
            mcp_max_tasks: 500,
            mcp_max_tasks_per_caller: 50,
        }
    }
}

/// `lifetime` is how long a result stays in the store, or `None` if there is no store.
pub(super) fn apply(tool: &mut Definition, lifetime: Option<Duration>) -> Result<(), String> {
    let options = *tool.spec().options();
    if options.task {
        tool.options_mut()
            .timeout
            .get_or_insert(DEFAULT_TASK_TIMEOUT);
        tool.hide_output_schema();
    }
    if options.at_most_once {
        require_key(tool);
    }
    match lifetime {
        _ if !options.task && !options.at_most_once => {}
        Some(lifetime) => tool.set_result_lifetime(lifetime),
        None if tool.is_enabled() => check_without_store(tool)?,
        None => {}
    }
    Ok(())
}

fn require_key(tool: &mut Definition) {
    if !tool.spec().is_read_only() {
        tool.options_mut().idempotent.get_or_insert(true);
    }
    if !tool.spec().has_argument(IDEMPOTENCY_KEY) {
        let schema = json!({ "type": "string", "minLength": 1, "maxLength": 255, "description": KEY_DESCRIPTION });
        tool.add_argument(IDEMPOTENCY_KEY, &schema);
    }
}

fn check_without_store(definition: &Definition) -> Result<(), String> {
    let (cause, remedy) = if cfg!(target_family = "wasm") {
        (
            "a Worker has no store",
            "A Worker has none, so serve this tool from a native server.",
        )
    } else {
        (
            "an exposed server has no store unless MCP_STORE_URL names one",
            "Set MCP_STORE_URL: postgres://… for replicas, sqlite://FILE for one machine, or memory: for one process that may forget.",
        )
    };
    let spec = definition.spec();
    let tool = spec.name();
    let option = if spec.options().is_task_required {
        r#"task = "required""#
    } else if spec.is_at_most_once() {
        "at_most_once"
    } else {
        tracing::warn!(target: "toolrack", domain = spec.domain(), tool, "a task tool runs as an ordinary call, because {cause}");
        return Ok(());
    };
    Err(format!(
        "the tool `{tool}` has `{option}`, which needs a store. {remedy}"
    ))
}
