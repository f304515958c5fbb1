//! What `get_task_result` and `cancel_task` do, for clients without the tasks extension.

use std::{any::Any, sync::Arc};

use futures_util::future::{BoxFuture, join_all};
use serde_json::Value;

use super::{
    error::TaskError,
    keeper::{Reader, Tasks},
};
use crate::{
    api::{Ctx, Output, Payload, ToolError},
    call::context::CallState,
    catalog::{Handler, Reach, TaskTools},
    wire::tasks::Status,
};

struct GetResult(Arc<Tasks>);
struct Cancel(Arc<Tasks>);

impl Tasks {
    pub fn tools(self: &Arc<Self>) -> TaskTools {
        let (get, cancel) = (GetResult(self.clone()), Cancel(self.clone()));
        TaskTools::new([Arc::new(get), Arc::new(cancel)], self.wait)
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
    let host: &dyn Any = &*ctx.host;
    let state: &CallState = host
        .downcast_ref()
        .expect("only the pipeline has these handlers");
    let function = &state.call.function;
    let reader = Reader {
        caller: ctx.caller().clone(),
        domain: (function.durability.reach == Some(Reach::Domain))
            .then(|| function.domain().to_owned()),
    };
    (
        state,
        reader,
        arguments["task_id"].as_str().unwrap_or_default().trim(),
    )
}
