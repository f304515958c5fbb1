//! Takes what a client sent to its method, or to the call that waits for it.

use std::sync::Arc;

use futures_util::future::join_all;

use super::{
    driver::Driver,
    lifecycle::Phase,
    listen, mirror,
    reply_memory::ReplyMemory,
    reply_stream::{Handled, ReplyStream},
    request::RequestContext,
    session::{Peer, Session},
};
use crate::{
    api::Refusal,
    call::{Permit, Refused, TaskDelivery},
    catalog::{Endpoint, Function, Primitive},
    wire::{
        Notification, Packet, Reply, Request, Revision, RpcError, RpcMessage, id_in,
        params::{Meta, Method},
        results::Empty,
    },
};

impl Driver {
    /// `memory` is what the transport has counted for these bytes so far.
    pub fn receive(
        self: &Arc<Self>,
        bytes: &[u8],
        peer: &mut Peer,
        endpoint: &Arc<Endpoint>,
        mut memory: Permit,
    ) -> Handled {
        if let Err(error) = self.pipeline.limits.admit_json(bytes, &mut memory) {
            return Handled::Ready(self.refuse(
                &peer.caller,
                id_in(&mut { bytes }).as_deref(),
                error,
            ));
        }
        match Packet::parse(bytes) {
            Packet::One(message) => self.dispatch(message, peer, endpoint, Some(memory)),
            Packet::Batch(messages) => (self.batch(messages, peer, endpoint, memory))
                .unwrap_or_else(|error| Handled::Ready(self.refuse(&peer.caller, None, error))),
        }
    }

    fn batch(
        self: &Arc<Self>,
        messages: Vec<RpcMessage<'_>>,
        peer: &mut Peer,
        endpoint: &Arc<Endpoint>,
        memory: Permit,
    ) -> Result<Handled, RpcError> {
        if !mirror::revision(peer)?.has_batches() {
            return Err(RpcError::invalid_request(
                "Batches exist only in MCP 2025-03-26.",
            ));
        }
        let mut memory = ReplyMemory::new(peer, Some(memory));
        for tool in messages.iter().filter_map(|it| tool_of(it, endpoint)) {
            memory = memory.running(tool, Revision::March2025);
        }
        let streams = std::mem::replace(&mut peer.streams, false);
        let answers = messages
            .into_iter()
            .map(|message| self.dispatch(message, peer, endpoint, None));
        let mut answers: Vec<_> = answers
            .filter(|answer| !matches!(answer, Handled::Accepted))
            .collect();
        peer.streams = streams;

        // Nothing has run yet, so the client can send the whole batch again with better credentials.
        let is_denial =
            |answer: &Handled| matches!(answer, Handled::Ready(reply) if reply.is_denial());
        if let Some(denial) = answers.iter().position(is_denial) {
            let denial = answers.swap_remove(denial);
            for answer in answers {
                if let Handled::Pending(reply_stream) = answer {
                    reply_stream.abandon();
                }
            }
            return Ok(denial);
        }
        if answers.is_empty() {
            return Ok(Handled::Accepted);
        }
        let replies = join_all(answers.into_iter().map(async |answer| match answer {
            Handled::Accepted => None,
            Handled::Ready(reply) => Some(reply),
            Handled::Pending(reply_stream) => {
                (reply_stream.finish().await).filter(|it| !it.json.is_empty())
            }
        }));
        let driver = self.clone();
        let work = Box::pin(async move {
            let reply = join_replies(replies.await.into_iter().flatten())?;
            Some(memory.admit(reply, &driver, None))
        });
        Ok(Handled::Pending(ReplyStream::new(
            work,
            None,
            Arc::default(),
            self.keep_alive,
            true,
        )))
    }

    fn dispatch(
        self: &Arc<Self>,
        message: RpcMessage<'_>,
        peer: &mut Peer,
        endpoint: &Arc<Endpoint>,
        memory: Option<Permit>,
    ) -> Handled {
        let (id, handled) = match message {
            RpcMessage::Request(request) => return self.request(request, peer, endpoint, memory),
            RpcMessage::Invalid { id, error } => (id, Err(error)),
            RpcMessage::Notification(notification) => {
                (None, self.notification(notification, peer, endpoint))
            }
            RpcMessage::Response { id, outcome } => (None, self.take_answer(id, outcome, peer)),
        };
        handled.unwrap_or_else(|error| Handled::Ready(self.refuse(&peer.caller, id, error)))
    }

    fn notification(
        self: &Arc<Self>,
        notification: Notification<'_>,
        peer: &Peer,
        endpoint: &Endpoint,
    ) -> Result<Handled, RpcError> {
        mirror::revision(peer)?;
        match notification {
            Notification::Cancelled(id) => self.take_cancellation(id, peer),
            // On stdio, the connection itself is the standing stream.
            Notification::Initialized if peer.session.is_kept && peer.streams => {
                let stream = self.standing_stream(peer, endpoint).transpose()?;
                Ok(stream.map_or(Handled::Accepted, Handled::Pending))
            }
            Notification::Initialized | Notification::Other => Ok(Handled::Accepted),
        }
    }

    fn request(
        self: &Arc<Self>,
        request: Request<'_>,
        peer: &mut Peer,
        endpoint: &Arc<Endpoint>,
        memory: Option<Permit>,
    ) -> Handled {
        let name = request
            .method
            .as_ref()
            .map(Method::label)
            .unwrap_or_default();
        let negotiated = self.negotiated(&request, peer, endpoint);
        let Request {
            id,
            method_name,
            meta,
            method,
        } = request;
        let answer = negotiated.and_then(|negotiated| {
            let (driver, meta) = (self, &meta);
            let request = RequestContext {
                driver,
                peer,
                endpoint,
                id,
                meta,
                negotiated,
                memory,
            };
            request.route(&method_name, method)
        });
        let caller = &peer.caller;
        match answer {
            Ok(Handled::Ready(reply)) => {
                Handled::Ready(ReplyMemory::new(peer, None).admit(reply, self, Some(id)))
            }
            Ok(answer) => answer,
            Err(error) => {
                let request = Refused {
                    caller,
                    method: &method_name,
                    name: &name,
                };
                self.pipeline.observers.refuse(request, &error);
                Handled::Ready(error.reply(Some(id)))
            }
        }
    }

    /// Admits a request, and works out its revision and what its client can do.
    fn negotiated(
        &self,
        request: &Request<'_>,
        peer: &mut Peer,
        endpoint: &Endpoint,
    ) -> Result<Session, RpcError> {
        if self.lifecycle.has_reached(Phase::Cut) {
            return Err(RpcError::refused(
                Refusal::Busy,
                "The server has shut down.",
            ));
        }
        let cost = cost_of(request) - u32::from(std::mem::take(&mut peer.has_spent_rate));
        if cost > 0 {
            self.pipeline.limits.admit_requests(peer.quota, cost)?;
        }
        let usual = mirror::check(request, peer, endpoint)?;
        let revision = match (&request.method, request.meta.revision.as_deref()) {
            (Ok(Method::Initialize(_)), _) => Revision::November2025,
            (_, Some(name)) => {
                Revision::named(name).ok_or_else(|| RpcError::unsupported_revision(name))?
            }
            (Ok(Method::Discover), None) => Revision::July2026,
            (_, None) => usual,
        };
        let session = peer.session;
        match (&request.meta, &request.method) {
            _ if !revision.is_modern() => Ok(Session {
                revision,
                ..session
            }),
            (
                Meta {
                    revision: Some(_),
                    capabilities: Some(declared),
                    log_level,
                    ..
                },
                _,
            ) => Ok(Session {
                // This revision has no sessions; over HTTP it cancels by hanging up.
                id: session.id.filter(|_| session.is_kept),
                revision,
                capabilities: (*declared).into(),
                delivery: match declared.has_tasks() {
                    true => TaskDelivery::Task,
                    false => session.delivery,
                },
                log_level: *log_level,
                ..session
            }),
            (_, Err(why)) => Err(RpcError::invalid_meta(why)),
            _ => Err(RpcError::invalid_meta(
                "params._meta needs io.modelcontextprotocol/protocolVersion and io.modelcontextprotocol/clientCapabilities.",
            )),
        }
    }
}

/// How many requests of the caller's rate it counts as.
fn cost_of(request: &Request<'_>) -> u32 {
    match &request.method {
        Ok(Method::Listen(listen)) => listen::cost_of(listen),
        _ => 1,
    }
}

/// The tool that a message calls.
fn tool_of<'a>(message: &RpcMessage<'_>, endpoint: &'a Endpoint) -> Option<&'a Arc<Function>> {
    let RpcMessage::Request(Request {
        method: Ok(Method::CallTool(call)),
        ..
    }) = message
    else {
        return None;
    };
    endpoint.find(Primitive::Tool, &call.name)
}

/// The reply to a batch. The leases of its parts end here, so that it can be counted as a whole.
fn join_replies(replies: impl Iterator<Item = Reply>) -> Option<Reply> {
    let mut json = Vec::new();
    for reply in replies {
        json.push(if json.is_empty() { b'[' } else { b',' });
        json.extend(reply.json);
    }
    if json.is_empty() {
        return None;
    }
    json.push(b']');
    Some(Reply::ok(json))
}

impl RequestContext<'_> {
    fn route(self, name: &str, method: Result<Method<'_>, String>) -> Result<Handled, RpcError> {
        let revision = self.negotiated.revision;
        let method = match revision.has_method(name) {
            true => method.map_err(RpcError::invalid_params)?,
            false => Method::Unknown,
        };
        match method {
            Method::CallTool(call) => self.call_by_name(Primitive::Tool, call),
            Method::GetPrompt(call) => self.call_by_name(Primitive::Prompt, call),
            Method::ReadResource(read) => self.read_resource(read),
            Method::Complete(complete) => self.complete(*complete),
            Method::List(list, page) => self.list(list, page.cursor),
            Method::ListSkills(page) => self.list_skills(page.cursor),
            Method::GetSkill(skill) => self.get_skill(&skill.uri),
            Method::ReadDirectory(folder) => self.read_directory(&folder.uri, folder.cursor),
            Method::Task(method, params) => self.task(name, method, params),
            Method::Discover => self.discover(),
            Method::Initialize(hello) => self.initialize(hello),
            Method::SetLevel(wanted) => {
                self.peer.session.log_level = Some(wanted.level);
                self.answer(&Empty {}, None)
            }
            Method::Listen(request) => self.listen(*request),
            Method::Subscribe(resource) => self.subscribe(name, resource.uri, true),
            Method::Unsubscribe(resource) => self.subscribe(name, resource.uri, false),
            Method::Ping => self.answer(&Empty {}, None),
            Method::Unknown => Err(RpcError::unknown_method(name, revision)),
        }
    }
}
