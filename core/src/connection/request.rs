//! One request, on its way to its method.

use std::{
    pin::{Pin, pin},
    sync::Arc,
};

use serde::Serialize;
use serde_json::{Value, value::RawValue};

use super::{
    driver::Driver,
    pending::Registration,
    reply_memory::ReplyMemory,
    reply_stream::{Handled, ReplyStream},
    session::{Peer, SessionId},
};
use crate::{
    call::{ClientContext, Permit},
    catalog::{Endpoint, Function},
    lifecycle::Phase,
    wire::{CachePolicy, Reply, RequestId, Responder, Revision, RpcError},
};

/// What every method is given.
pub(super) struct RequestContext<'a> {
    pub driver: &'a Arc<Driver>,
    pub peer: &'a mut Peer,
    pub endpoint: &'a Arc<Endpoint>,
    pub id: RequestId<'a>,
    /// What holds for this request, from its `_meta` or else from its session.
    pub client: ClientContext,
    /// The session in which a message can cancel it.
    pub session_id: Option<SessionId>,
    /// What it holds of the memory budget. A batch keeps that itself.
    pub memory: Option<Permit>,
    /// The tool that an extension has sent the call to, so that a refusal is observed under its name.
    pub redirected_to: &'a mut Option<Arc<Function>>,
}

impl RequestContext<'_> {
    pub fn responder(&self) -> Responder<'_> {
        self.driver.responder(self.id, self.client.revision)
    }

    pub fn reply(&self, result: &impl Serialize) -> Result<Handled, RpcError> {
        Ok(Handled::Ready(self.responder().complete(result, None)))
    }

    /// Replies with a result that the client may keep for as long as the endpoint's lists.
    pub fn reply_cacheable(&self, result: &Value) -> Result<Handled, RpcError> {
        let cache = Some(self.cache_policy(self.endpoint.is_public));
        Ok(Handled::Ready(self.responder().complete(result, cache)))
    }

    pub fn reply_handle(&self) -> ReplyHandle {
        ReplyHandle {
            driver: self.driver.clone(),
            id: self.id.to_owned(),
            revision: self.client.revision,
        }
    }

    /// Replies with what `work` gives, unless the client cancels or the server shuts down first.
    pub fn reply_later(
        mut self,
        outlives_its_client: bool,
        work: impl Future<Output = Reply> + Send + 'static,
    ) -> Handled {
        let handle = self.reply_handle();
        let memory = ReplyMemory::new(self.peer, self.memory.take());
        let work = Box::pin(async move {
            let reply = handle.unless_aborted(pin!(work)).await;
            Some(memory.admit(reply, &handle.driver, Some(&handle.id)))
        });
        let registration = self.register();
        let outbox = self.client.outbox;
        let keep_alive = self.driver.keep_alive;
        let stream = ReplyStream::new(work, registration, outbox, keep_alive, outlives_its_client);
        Handled::Pending(stream)
    }

    /// Lets a cancellation from the same session find this request.
    pub fn register(&self) -> Option<Box<Registration>> {
        let pending = &self.driver.pending;
        let registration = pending.expect_cancellation(self.session_id?, &self.client, self.id);
        Some(Box::new(registration))
    }

    /// How long a client may keep what the endpoint says about itself.
    pub fn cache_policy(&self, is_public: bool) -> CachePolicy {
        // Without a provider, lists change only with a deploy.
        let changes = self.endpoint.changes || !self.endpoint.per_caller.is_empty();
        let ttl_ms = if changes { 0 } else { 60_000 };
        CachePolicy { ttl_ms, is_public }
    }

    /// Whether this client can listen for changes to the endpoint's lists and resources.
    pub fn offers_changes(&self) -> bool {
        self.peer.listens && self.endpoint.has_changes()
    }
}

/// What it takes to reply to a request after its bytes are gone.
pub(super) struct ReplyHandle {
    pub driver: Arc<Driver>,
    pub id: Box<RawValue>,
    pub revision: Revision,
}

impl ReplyHandle {
    pub fn responder(&self) -> Responder<'_> {
        self.driver.responder(&self.id, self.revision)
    }

    /// Replies with the error, and tells the observers if it is a refusal.
    pub fn refuse(&self, client: &ClientContext, method: &str, error: RpcError) -> Reply {
        let observers = &self.driver.pipeline.observers;
        observers.refuse(client, method, "", &error);
        self.responder().error(error)
    }

    /// What `work` gives, unless the shutdown's deadline comes first.
    pub async fn unless_aborted(&self, work: Pin<&mut impl Future<Output = Reply>>) -> Reply {
        tokio::select! {
            biased;
            reply = work => reply,
            () = self.driver.lifecycle.reached(Phase::Aborting) => self.responder().error(RpcError::internal(
                "The server shut down before the call finished (MCP_SHUTDOWN_TIMEOUT_SECS). It may have taken effect.",
            )),
        }
    }
}
