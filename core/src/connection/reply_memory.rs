//! Counts a large reply against the memory budget, until its client has read it.

use std::sync::Arc;

use super::{driver::Driver, session::Peer};
use crate::{
    api::Caller,
    call::{CHECK_BEFORE_RETRY, Permit, QuotaKey},
    catalog::{Function, Primitive},
    wire::{Reply, RequestId, Revision, RpcError},
};

/// What one request holds of the memory budget, and whose share that counts against.
pub(super) struct ReplyMemory {
    caller: Caller,
    quota: QuotaKey,
    lease: Option<Permit>,
    /// The tool that the request runs, unless that only reads, and the revision of its call.
    write: Option<(Arc<Function>, Revision)>,
}

impl ReplyMemory {
    /// Starts from the permit that the request holds already.
    pub fn new(peer: &Peer, lease: Option<Permit>) -> Self {
        Self {
            caller: peer.caller.clone(),
            quota: peer.quota,
            lease,
            write: None,
        }
    }

    pub fn running(mut self, function: &Arc<Function>, revision: Revision) -> Self {
        if !function.is_read_only() {
            self.write = Some((function.clone(), revision));
        }
        self
    }

    /// Makes room for `length` bytes, and returns whether that many count. The error is the reply
    /// that the client gets instead.
    pub fn reserve(
        &mut self,
        length: usize,
        driver: &Driver,
        id: Option<RequestId<'_>>,
    ) -> Result<bool, Reply> {
        let limits = &driver.pipeline.limits;
        let is_write = self.write.is_some();
        let admitted = limits.admit_reply(self.quota, length, &mut self.lease, is_write);
        admitted.map_err(|error| self.refuse(error, driver, id))
    }

    /// The reply with its memory permit, or an error in its place if it does not fit.
    pub fn admit(mut self, mut reply: Reply, driver: &Driver, id: Option<RequestId<'_>>) -> Reply {
        match self.reserve(reply.json.len(), driver, id) {
            Ok(true) => reply.memory = Some(Box::new(self.lease)),
            Ok(false) => {}
            Err(refusal) => return refusal,
        }
        reply
    }

    fn refuse(&self, error: RpcError, driver: &Driver, id: Option<RequestId<'_>>) -> Reply {
        let Some((function, revision)) = &self.write else {
            return driver.refuse(&self.caller, id, error);
        };
        let tool = function.name();
        let caller = self.caller.id();
        tracing::error!(target: "toolrack", tool, caller, "dropped a result that did not fit MCP_MAX_BUFFERED_BYTES");
        let message = format!(
            "UNAVAILABLE: `{tool}` ran, but the server has no room for its result (MCP_MAX_BUFFERED_BYTES).\nHint: {CHECK_BEFORE_RETRY}"
        );
        if let Some(id) = id
            && function.primitive() == Primitive::Tool
        {
            return driver.responder(id, *revision).text(&message, true);
        }
        // A batch has no id, so only a status makes its client fail the requests in it.
        let mut error = RpcError::internal(message);
        error.status = 500;
        error.reply(id)
    }
}
