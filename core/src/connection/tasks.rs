//! The tasks extension: `tasks/get`, `tasks/update` and `tasks/cancel`.

use std::sync::Arc;

use serde_json::json;

use super::{reply_stream::Handled, request::RequestContext};
use crate::{
    api::Refusal,
    call::{Reader, Refused, TaskDelivery},
    catalog::Spec,
    wire::{
        RpcError,
        params::{TaskMethod, TaskParams},
        results::Empty,
        tasks::TASKS_EXTENSION,
    },
};

impl RequestContext<'_> {
    pub(super) fn task(
        self,
        name: &str,
        method: TaskMethod,
        params: TaskParams,
    ) -> Result<Handled, RpcError> {
        let Some(tasks) = self
            .driver
            .tasks
            .clone()
            .filter(|_| self.endpoint.has_tasks)
        else {
            return Err(RpcError::unknown_method(name, self.negotiated.revision));
        };
        if self.negotiated.delivery != TaskDelivery::Task {
            return Err(self.needs_extension(name));
        }
        // It may wait for a store that is down, and holds no slot of a call.
        let place = self.driver.pipeline.limits.admit_waiting(self.peer.quota)?;
        let (reply_handle, reader, client, name) = (
            self.reply_handle(),
            self.reader(),
            self.client(),
            name.to_owned(),
        );
        Ok(self.answer_later(Arc::default(), false, async move {
            let (responder, id, _place) = (reply_handle.responder(), params.task_id, place);
            let done = || responder.complete(&Empty {}, 0, None);
            let reply = match method {
                TaskMethod::Get => (tasks.get(&reader, &id).await)
                    .map(|task| responder.complete(&task.details(), 0, None)),
                TaskMethod::Cancel => tasks.cancel(&reader, &id).await.map(|_| done()),
                TaskMethod::Update => {
                    let responses = *params.input_responses.unwrap_or_default();
                    (tasks.answer(reader.clone(), client, id, responses).await).map(|()| done())
                }
            };
            reply.unwrap_or_else(|error| {
                let error = error.into_rpc_error();
                let request = Refused {
                    caller: &reader.caller,
                    method: &name,
                    name: "",
                };
                reply_handle
                    .driver
                    .pipeline
                    .observers
                    .refuse(request, &error);
                responder.error(error)
            })
        }))
    }

    pub(super) fn reader(&self) -> Reader {
        Reader {
            caller: self.peer.caller.clone(),
            domain: self.endpoint.domain.clone(),
        }
    }

    pub(super) fn check_task_support(&self, tool: &Spec) -> Result<(), RpcError> {
        match tool.durability.is_task_required && self.negotiated.delivery == TaskDelivery::Handle {
            true => Err(self.needs_extension(tool.name())),
            false => Ok(()),
        }
    }

    pub(super) fn needs_extension(&self, name: &str) -> RpcError {
        let message = format!(
            "`{name}` needs a client of MCP 2026-07-28 with the extension {TASKS_EXTENSION}."
        );
        let mut error =
            RpcError::missing_capability(message, json!({ "extensions": { TASKS_EXTENSION: {} } }));
        error.refusal = Some(Refusal::Malformed);
        if !self.negotiated.revision.is_modern() {
            error.status = 200;
        }
        error
    }
}
