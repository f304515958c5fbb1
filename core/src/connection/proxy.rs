//! Turns a call of `call_read_tool` or `call_write_tool` into a call of the tool that it names.

use std::sync::Arc;

use serde_json::Value;

use super::{mirror, reply_stream::Handled, request::RequestContext};
use crate::{
    call::{self, Refused, Resumption},
    catalog::Function,
    wire::RpcError,
};

impl RequestContext<'_> {
    pub(super) fn call_through(
        mut self,
        proxy: &Arc<Function>,
        mut sent: Value,
        resumption: Option<Resumption>,
    ) -> Result<Handled, RpcError> {
        let (driver, endpoint, id) = (self.driver, self.endpoint, self.id);
        let (pipeline, caller, quota) =
            (&driver.pipeline, self.peer.caller.clone(), self.peer.quota);
        let unwrapped = pipeline.unwrap_call(endpoint, proxy, &mut sent, &caller, quota);
        let Some((tool, arguments, memory)) = unwrapped else {
            return self.call_function(proxy, sent, resumption);
        };
        self.memory = self
            .memory
            .take()
            .into_iter()
            .chain(memory)
            .reduce(call::Permit::join);
        let answer = call::authorise(tool, &caller)
            .and_then(|()| mirror::check_those_sent(self.peer, &tool.mirrored, &arguments))
            .and_then(|()| self.call_function(tool, arguments, resumption));
        // So that a refusal, too, is observed under the tool's own name.
        Ok(answer.unwrap_or_else(|error| {
            let request = Refused {
                caller: &caller,
                method: "tools/call",
                name: tool.name(),
            };
            pipeline.observers.refuse(request, &error);
            Handled::Ready(error.reply(Some(id)))
        }))
    }
}
