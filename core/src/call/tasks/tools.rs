//! `get_task_result` and `cancel_task`, for clients without the tasks extension.

use std::{sync::Arc, time::Duration};

use futures_util::future::{BoxFuture, join_all};
use serde_json::{Value, json};

use super::{
    error::TaskError,
    keeper::{Reader, Tasks},
};
use crate::{
    api::{Ctx, Output, Payload, ToolError},
    call::context::CallState,
    catalog::{BuiltIn, Handler, Spec, Tool},
    wire::tasks::Status,
};

/// For the store, beyond the wait.
const SPARE_TIME: Duration = Duration::from_secs(15);

struct GetResult(Arc<Tasks>);
struct Cancel(Arc<Tasks>);

impl Tasks {
    pub fn tools(self: &Arc<Self>) -> [BuiltIn; 2] {
        let (get, cancel) = (GetResult(self.clone()), Cancel(self.clone()));
        [
            BuiltIn::new("get_task_result", "`task`", Spec::is_task, |name| {
                let about = "Waits for a task that another tool has started, and returns that tool's result. If the task is still working after the wait, call this again.";
                get.0.tool(name, about).read_only().handled_by(get)
            }),
            BuiltIn::new("cancel_task", "`task`", Spec::is_task, |name| {
                let about = "Stops a task that another tool has started. What it has already done is not undone.";
                cancel
                    .0
                    .tool(name, about)
                    .destructive(true)
                    .handled_by(cancel)
            }),
        ]
    }

    fn tool(&self, name: &str, about: &str) -> Tool {
        let task_id = json!({ "type": "string", "description": "The task_id that the tool gave." });
        let tool = Tool::new("", name, about).input_schema(json!({
            "type": "object",
            "properties": { "task_id": task_id },
            "required": ["task_id"],
            "additionalProperties": false,
        }));
        let tool = tool.idempotent(true).open_world(false);
        tool.timeout(self.wait + SPARE_TIME)
    }
}

impl Handler for GetResult {
    fn call<'a>(
        &'a self,
        ctx: &'a Ctx,
        arguments: &'a Value,
    ) -> BoxFuture<'a, Result<Output, ToolError>> {
        Box::pin(async move {
            let (tasks, (state, reader, id)) = (&self.0, request(ctx, arguments));
            let mut bell = tasks.bell(id);
            loop {
                let task = tasks
                    .get(&reader, id)
                    .await
                    .map_err(TaskError::into_tool_error)?;
                if let Some(end) = task.end {
                    return end.into_result();
                }
                if let Some(questions) = task.questions() {
                    let asked = questions.iter().map(|(key, request)| async move {
                        (
                            key.clone(),
                            ctx.ask_verbatim(request.clone()).key(key).await,
                        )
                    });
                    let responses = join_all(asked).await.into_iter().collect();
                    let answered = tasks.answer(
                        reader.clone(),
                        state.call.client.clone(),
                        id.to_owned(),
                        responses,
                    );
                    answered.await.map_err(TaskError::into_tool_error)?;
                    continue;
                }
                if let Some(report) = &task.progress {
                    ctx.progress(report.done, report.total.unwrap_or(0), &report.message);
                }
                if !tasks
                    .pause_before(state.started + tasks.wait, &mut bell)
                    .await
                {
                    return Ok(Output(Payload::Json(task.summary().handle(&task.tool))));
                }
            }
        })
    }
}

impl Handler for Cancel {
    fn call<'a>(
        &'a self,
        ctx: &'a Ctx,
        arguments: &'a Value,
    ) -> BoxFuture<'a, Result<Output, ToolError>> {
        Box::pin(async move {
            let (_, reader, id) = request(ctx, arguments);
            let task = self
                .0
                .cancel(&reader, id)
                .await
                .map_err(TaskError::into_tool_error)?;
            let text = match task.status() {
                Status::Cancelled => {
                    "The task is cancelled. What it had already done is not undone."
                }
                _ => "The task had already ended. `get_task_result` gives its result.",
            };
            Ok(Output(Payload::Text(text.to_owned())))
        })
    }
}

fn request<'a>(ctx: &'a Ctx, arguments: &'a Value) -> (&'a CallState, Reader, &'a str) {
    let state = CallState::of(ctx);
    let reader = Reader {
        caller: ctx.caller().clone(),
        domain: state.call.function.reached_domain().map(str::to_owned),
    };
    (
        state,
        reader,
        arguments["task_id"].as_str().unwrap_or_default().trim(),
    )
}
