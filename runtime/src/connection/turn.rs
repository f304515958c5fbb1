//! One request, on its way to its method.

use std::sync::Arc;

use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    driver::Driver,
    exchange::{Answer, Exchange},
    lifecycle::Phase,
    session::{Peer, Session},
};
use crate::{
    call::{Lease, Outbox},
    catalog::Endpoint,
    wire::{Cache, Id, Reply, Responder, Revision, RpcError, params::Meta},
};

pub(super) struct Turn<'a> {
    pub driver: &'a Arc<Driver>,
    pub peer: &'a mut Peer,
    pub endpoint: &'a Arc<Endpoint>,
    pub id: Id<'a>,
    pub meta: &'a Meta<'a>,
    /// What holds for this request.
    pub terms: Session,
    /// A batch keeps its requests' memory itself.
    pub memory: Option<Lease>,
}

impl Turn<'_> {
    pub fn responder(&self) -> Responder<'_> {
        self.driver.responder(self.id, self.terms.revision)
    }

    pub fn answer(
        &self,
        result: &impl Serialize,
        cache: Option<Cache>,
    ) -> Result<Answer, RpcError> {
        Ok(Answer::Ready(self.responder().complete(result, 0, cache)))
    }

    pub fn outbox(&self) -> Arc<Outbox> {
        let token = self.meta.progress_token().filter(|_| self.peer.streams);
        Arc::new(Outbox::new(token))
    }

    /// What a reply that comes later needs to know of its request.
    pub fn ticket(&self) -> Ticket {
        Ticket {
            driver: self.driver.clone(),
            id: self.id.to_owned(),
            revision: self.terms.revision,
        }
    }

    /// Answers with what `work` gives, unless the client cancels or the server shuts down first.
    pub fn answer_later(
        self,
        outbox: Arc<Outbox>,
        outlives_its_client: bool,
        work: impl Future<Output = Reply> + Send + 'static,
    ) -> Answer {
        let (ticket, watched, memory) = (self.ticket(), outbox.clone(), self.memory);
        let plugged = self.terms.id.map(|session| {
            (self.driver.switchboard).expect_cancellation(
                session,
                &self.peer.caller,
                self.id,
                &outbox,
            )
        });
        // Boxed on its own, or each `async` around it would hold one more copy of it.
        let work = Box::pin(work);
        let guarded = Box::pin(async move {
            let _plugged = plugged;
            let reply = tokio::select! {
                biased;
                () = watched.cancelled() => return None,
                reply = work => reply,
                () = ticket.driver.lifecycle.reached(Phase::Cut) => ticket.responder().error(RpcError::internal(
                    "The server shut down before the call finished (MCP_SHUTDOWN_TIMEOUT_SECS). It may have taken effect.",
                )),
            };
            Some((reply, memory))
        });
        Answer::Pending(Exchange::new(
            guarded,
            outbox,
            self.driver.keep_alive,
            outlives_its_client,
        ))
    }
}

pub(super) struct Ticket {
    pub driver: Arc<Driver>,
    pub id: Box<RawValue>,
    pub revision: Revision,
}

impl Ticket {
    pub fn responder(&self) -> Responder<'_> {
        self.driver.responder(&self.id, self.revision)
    }
}
