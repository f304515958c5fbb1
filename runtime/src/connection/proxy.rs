//! Turns a call of `call_read_tool` or `call_write_tool` into a call of the tool that it names.

use std::sync::Arc;

use serde_json::Value;

use super::{exchange::Answer, mirror, turn::Turn};
use crate::{
    call::{self, Refused, Resumption},
    catalog::Function,
    wire::RpcError,
};

impl Turn<'_> {
    pub(super) fn call_through(
        mut self,
        proxy: &Arc<Function>,
        mut sent: Value,
        resumption: Option<Resumption>,
    ) -> Result<Answer, RpcError> {
        let (driver, endpoint, id) = (self.driver, self.endpoint, self.id);
        let (pipeline, caller, account) = (
            &driver.pipeline,
            self.peer.caller.clone(),
            self.peer.account,
        );
        let unwrapped = pipeline.unwrap_call(endpoint, proxy, &mut sent, &caller, account);
        let Some((tool, arguments, memory)) = unwrapped else {
            return self.call_function(proxy, sent, resumption);
        };
        self.memory = self
            .memory
            .take()
            .into_iter()
            .chain(memory)
            .reduce(call::Lease::join);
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
            Answer::Ready(error.reply(Some(id)))
        }))
    }
}
