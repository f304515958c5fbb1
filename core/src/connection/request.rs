//! One request, on its way to its method.

use std::{
    pin::{Pin, pin},
    sync::Arc,
};

use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    driver::Driver,
    lifecycle::Phase,
    reply_memory::ReplyMemory,
    reply_stream::{Handled, ReplyFuture, ReplyStream},
    session::{Peer, Session},
};
use crate::{
    call::{Outbox, Permit},
    catalog::Endpoint,
    wire::{CachePolicy, Id, Reply, Responder, Revision, RpcError, params::Meta},
};

pub(super) struct RequestContext<'a> {
    pub driver: &'a Arc<Driver>,
    pub peer: &'a mut Peer,
    pub endpoint: &'a Arc<Endpoint>,
    pub id: Id<'a>,
    pub meta: &'a Meta<'a>,
    /// What holds for this request.
    pub negotiated: Session,
    /// A batch keeps its requests' memory itself.
    pub memory: Option<Permit>,
}

impl RequestContext<'_> {
    pub fn responder(&self) -> Responder<'_> {
        self.driver.responder(self.id, self.negotiated.revision)
    }

    pub fn answer(
        &self,
        result: &impl Serialize,
        cache: Option<CachePolicy>,
    ) -> Result<Handled, RpcError> {
        Ok(Handled::Ready(self.responder().complete(result, 0, cache)))
    }

    pub fn outbox(&self) -> Arc<Outbox> {
        let token = self.meta.progress_token().filter(|_| self.peer.streams);
        Arc::new(Outbox::new(token))
    }

    /// What a reply that comes later needs to know of its request.
    pub fn reply_handle(&self) -> ReplyHandle {
        ReplyHandle {
            driver: self.driver.clone(),
            id: self.id.to_owned(),
            revision: self.negotiated.revision,
        }
    }

    /// Answers with what `work` gives, unless the client cancels or the server shuts down first.
    pub fn answer_later(
        mut self,
        outbox: Arc<Outbox>,
        outlives_its_client: bool,
        work: impl Future<Output = Reply> + Send + 'static,
    ) -> Handled {
        let reply_handle = self.reply_handle();
        let memory = ReplyMemory::new(self.peer, self.memory.take());
        let work = async move {
            let reply = reply_handle.unless_cut(pin!(work)).await;
            Some(memory.admit(reply, &reply_handle.driver, Some(&reply_handle.id)))
        };
        self.reply_stream(outbox, outlives_its_client, Box::pin(work))
    }

    /// As [`answer_later`](Self::answer_later), for work that looks out for the shutdown and
    /// counts its memory itself.
    pub fn reply_stream(
        self,
        outbox: Arc<Outbox>,
        outlives_its_client: bool,
        work: ReplyFuture,
    ) -> Handled {
        let (driver, caller) = (self.driver, &self.peer.caller);
        let register =
            |session| (driver.pending).expect_cancellation(session, caller, self.id, &outbox);
        Handled::Pending(ReplyStream::new(
            work,
            self.negotiated.id.map(register).map(Box::new),
            outbox,
            driver.keep_alive,
            outlives_its_client,
        ))
    }
}

pub(super) struct ReplyHandle {
    pub driver: Arc<Driver>,
    pub id: Box<RawValue>,
    pub revision: Revision,
}

impl ReplyHandle {
    pub fn responder(&self) -> Responder<'_> {
        self.driver.responder(&self.id, self.revision)
    }

    /// What `work` gives, unless the shutdown's deadline comes first.
    pub async fn unless_cut(&self, work: Pin<&mut impl Future<Output = Reply>>) -> Reply {
        tokio::select! {
            biased;
            reply = work => reply,
            () = self.driver.lifecycle.reached(Phase::Cut) => self.responder().error(RpcError::internal(
                "The server shut down before the call finished (MCP_SHUTDOWN_TIMEOUT_SECS). It may have taken effect.",
            )),
        }
    }
}
