//! One request, on its way to its method, and what it takes to reply later. A large reply counts
//! against the memory budget until its client has read it.

use std::{
    pin::{Pin, pin},
    sync::Arc,
};

use serde::Serialize;
use serde_json::{
    Map, Value,
    value::{RawValue, to_raw_value},
};

use super::{
    driver::Driver,
    hooks::ClientRequest,
    pending::PendingGuard,
    reply_stream::{Handled, ReplyStream},
    session::{Peer, SessionId},
};
use crate::{
    api::{Caller, ToolError},
    call::{CHECK_BEFORE_RETRY, ClientContext, Permit, QuotaKey},
    catalog::{Endpoint, Function, Primitive},
    lifecycle::Phase,
    wire::{
        CachePolicy, Reply, RequestId, Responder, Revision, RpcError, results::SubscriptionMeta,
    },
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

    pub fn for_extension(&self) -> ClientRequest {
        ClientRequest {
            client: self.client.clone(),
            is_from_http: !self.peer.is_in_process,
        }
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
    pub fn register(&self) -> Option<Box<PendingGuard>> {
        let pending = &self.driver.pending;
        let session = self.session_id?;
        let interest = self.driver.replicas.interest(!self.peer.session.is_kept);
        let registration = pending.expect_cancellation(session, &self.client, self.id, interest);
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

    /// The empty result that ends a lasting stream.
    pub fn end_of_stream(&self) -> Reply {
        let meta = SubscriptionMeta {
            id: &self.id,
            server: Some(&self.driver.identity),
        };
        let meta = to_raw_value(&meta).expect("an id and two strings");
        let mut responder = self.responder();
        responder.meta = &meta;
        responder.complete(&Map::new(), None)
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

/// What one request holds of the memory budget, and whose share that counts against.
pub(super) struct ReplyMemory {
    caller: Caller,
    quota: QuotaKey,
    permit: Option<Permit>,
    /// The tool that the request runs, unless that only reads, and the revision of its call.
    write: Option<(Arc<Function>, Revision)>,
}

impl ReplyMemory {
    /// Starts from the permit that the request holds already.
    pub fn new(peer: &Peer, permit: Option<Permit>) -> Self {
        Self {
            caller: peer.caller.clone(),
            quota: peer.quota,
            permit,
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
        let admitted = limits.admit_reply(self.quota, length, &mut self.permit, is_write);
        admitted.map_err(|error| self.refuse(error, driver, id))
    }

    /// The reply with its memory permit, or an error in its place if it does not fit.
    pub fn admit(mut self, mut reply: Reply, driver: &Driver, id: Option<RequestId<'_>>) -> Reply {
        match self.reserve(reply.json.len(), driver, id) {
            Ok(true) => reply.memory = Some(Box::new(self.permit)),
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
        let failure = ToolError::unavailable(format!(
            "`{tool}` ran, but the server has no room for its result (MCP_MAX_BUFFERED_BYTES)."
        ))
        .with_hint(CHECK_BEFORE_RETRY);
        if let Some(id) = id
            && function.primitive() == Primitive::Tool
        {
            return driver.responder(id, *revision).failure(&failure, &[]);
        }
        // A batch has no id, so only a status makes its client fail the requests in it.
        let mut error = RpcError::internal(failure.to_string());
        error.status = 500;
        error.reply(id)
    }
}
