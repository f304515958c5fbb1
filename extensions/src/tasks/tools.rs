//! `get_task_result` and `cancel_task`, for clients without the tasks extension.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolrack_core::{
    Ctx, Extension, Spec, Tool, ToolError,
    extension::{CallResult, Payload},
    platform::Instant,
    unstable::{ClientContext, client_of_call},
};

use super::{
    service::{Tasks, authorise},
    wire::Status,
};

pub(super) const GET_TASK_RESULT: &str = "get_task_result";
/// What these tools have for the store, on top of `MCP_TASK_WAIT_SECS`.
const SPARE_TIME: Duration = Duration::from_secs(15);

pub(super) fn add(extension: Extension, tasks: &Arc<Tasks>) -> Extension {
    let describe = |name: &str, description: &str| {
        let task_id = json!({ "type": "string", "description": "The task_id that the tool gave." });
        let schema = json!({
            "type": "object",
            "properties": { "task_id": task_id },
            "required": ["task_id"],
            "additionalProperties": false,
        });
        Tool::new("", name, description)
            .input_schema(schema)
            .idempotent(true)
            .open_world(false)
            .timeout(tasks.wait + SPARE_TIME)
    };
    let own = tasks.clone();
    let get = describe(
        GET_TASK_RESULT,
        "Waits for a task that another tool has started, and returns that tool's result. If the task is still working after the wait, call this again.",
    );
    let get = get
        .read_only()
        .handler(move |ctx, arguments| get_result(own.clone(), ctx, arguments));
    let own = tasks.clone();
    let stop = describe(
        "cancel_task",
        "Stops a task that another tool has started. What it has already done is not undone.",
    );
    let stop = stop
        .destructive(true)
        .handler(move |ctx, arguments| cancel(own.clone(), ctx, arguments))
        .allow_when_read_only();
    extension
        .tool(get, "`task`", Spec::is_task)
        .tool(stop, "`task`", Spec::is_task)
}

async fn get_result(tasks: Arc<Tasks>, ctx: Ctx, arguments: Value) -> CallResult {
    let deadline = Instant::now() + tasks.wait.saturating_sub(ctx.elapsed());
    let client = client_of(&ctx)?;

    let id = task_id(&arguments);
    let mut watcher = tasks.watch(client, id);
    let mut entry = tasks.find(client, id).await?;
    loop {
        // The result is worth a wait for memory, even if no other wait is wanted.
        let latest = deadline + SPARE_TIME / 3;
        if let Some((end, _memory)) = tasks.end_of(&entry, client, latest).await? {
            return end.into_result();
        }
        if let Some(questions) = entry.task.questions() {
            let ctx = &ctx;
            let asked = questions.iter().map(|(key, request)| async move {
                let response = ctx.ask_verbatim(request.clone()).key(key).await;
                (key.clone(), response)
            });
            let responses = join_all(asked).await.into_iter().collect();
            tasks.answer(client, id, responses).await?;
            watcher = tasks.watch(client, id);
            entry = tasks.find(client, id).await?;
            continue;
        }
        if let Some(progress) = &entry.progress {
            let total = progress.total.unwrap_or(0);
            ctx.progress(progress.done, total, &progress.message);
        }
        let Some(changed) = tasks.change_before(deadline, &mut watcher).await else {
            let handle = entry.summary().handle(&entry.task.tool);
            return Ok(Payload::Json(handle.to_string()).into());
        };
        entry = authorise(changed, client, id)?;
    }
}

async fn cancel(tasks: Arc<Tasks>, ctx: Ctx, arguments: Value) -> Result<&'static str, ToolError> {
    let client = client_of(&ctx)?;
    let deadline = Instant::now() + tasks.wait.max(SPARE_TIME / 3);
    let entry = tasks.cancel(client, task_id(&arguments), deadline).await?;
    Ok(match entry.task.status() {
        Status::Cancelled => "The task is cancelled. What it had already done is not undone.",
        Status::Working | Status::InputRequired => {
            "The task has been told to stop, but may still be working. `get_task_result` waits until it has stopped."
        }
        _ => "The task had already ended. `get_task_result` gives its result.",
    })
}

fn client_of(ctx: &Ctx) -> Result<&ClientContext, ToolError> {
    client_of_call(ctx).ok_or_else(|| ToolError::internal("only a server can call this tool"))
}

fn task_id(arguments: &Value) -> &str {
    arguments["task_id"].as_str().unwrap_or_default().trim()
}
