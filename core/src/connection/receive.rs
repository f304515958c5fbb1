//! Parses what a client has sent, and routes it to its method or to the call that waits for it.

use std::sync::{Arc, LazyLock};

use futures_util::future::join_all;
use http::HeaderName;
use serde_json::Map;
use tracing::{Level, level_filters::LevelFilter};

use super::{
    calls,
    driver::Driver,
    hooks::MethodHandler,
    listen, lists, mirror,
    reply_stream::Handled,
    request::{ReplyMemory, RequestContext},
    session::{Peer, SessionId, client_name},
    skills, subscribe,
};
use crate::{
    api::{Refusal, capabilities::InputCapabilities},
    call::{ClientContext, InputChannel, Outbox, Permit, trace_id_in},
    catalog::{Endpoint, Function, Primitive},
    lifecycle::Phase,
    platform::UNREACHABLE_REPLICA,
    wire::{
        IncomingJson, Notification, Reply, Request, RequestId, Revision, RpcError, RpcMessage,
        params::{Method, RequestMeta},
    },
};

/// The W3C limit for `tracestate`.
const MAX_TRACE_FIELD_BYTES: usize = 512;
/// The client chooses the id. A longer one is left out of the span, since a part would match nothing.
const MAX_TRACED_ID_BYTES: usize = 128;

impl Driver {
    /// Handles one message or batch. `memory` is what the transport has counted for these bytes so
    /// far.
    pub fn receive(
        self: &Arc<Self>,
        bytes: &[u8],
        peer: &mut Peer,
        endpoint: &Arc<Endpoint>,
        mut memory: Permit,
    ) -> Handled {
        if let Err(error) = self.pipeline.limits.admit_json(bytes, &mut memory) {
            return self.refuse_unparsed(bytes, peer, error);
        }
        match IncomingJson::parse(bytes) {
            IncomingJson::One(message) => self.dispatch(message, peer, endpoint, Some(memory)),
            IncomingJson::Batch(messages) => (self.batch(messages, peer, endpoint, memory))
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
        let replies = join_all(answers.into_iter().map(reply_of));
        let driver = self.clone();
        let work = Box::pin(async move {
            let reply = join_replies(replies.await.into_iter().flatten())?;
            Some(memory.admit(reply, &driver, None))
        });
        Ok(self.reply_later(work))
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
            RpcMessage::Response { id, outcome } => (None, self.receive_answer(id, outcome, peer)),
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
            Notification::Cancelled(id) => self.receive_cancellation(id, peer),
            // On a lasting connection such as stdio, changes are sent without a `GET` stream being
            // asked for.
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
        let label = request
            .method
            .as_ref()
            .map(Method::label)
            .unwrap_or_default();
        let mut client = describe_client(request.id, &request.meta, peer, endpoint);

        let mut redirected_to = None;
        let handled = self
            .negotiate(&request, peer, endpoint, &mut client)
            .and_then(|session_id| {
                let context = RequestContext {
                    driver: self,
                    peer,
                    endpoint,
                    id: request.id,
                    client,
                    session_id,
                    memory,
                    redirected_to: &mut redirected_to,
                };
                route(context, &request.method_name, request.method)
            });
        match handled {
            Ok(Handled::Ready(reply)) => {
                Handled::Ready(ReplyMemory::new(peer, None).admit(reply, self, Some(request.id)))
            }
            Ok(handled) => handled,
            Err(error) => {
                let client = describe_client(request.id, &request.meta, peer, endpoint);
                let name = redirected_to.as_ref().map_or(&*label, |tool| tool.name());
                self.pipeline
                    .observers
                    .refuse(&client, &request.method_name, name, &error);
                Handled::Ready(error.reply(Some(request.id)))
            }
        }
    }

    /// Admits a request, and fills in its revision and what its client can do. Returns the session
    /// in which it can be cancelled.
    fn negotiate(
        &self,
        request: &Request<'_>,
        peer: &mut Peer,
        endpoint: &Endpoint,
        client: &mut ClientContext,
    ) -> Result<Option<SessionId>, RpcError> {
        if self.lifecycle.has_reached(Phase::Aborting) {
            return Err(RpcError::refused(
                Refusal::Busy,
                "The server has shut down.",
            ));
        }
        // An HTTP request has just been authenticated. A connection's caller was, but maybe long ago,
        // and so was that of an in-process client, whatever request it has been given.
        let is_just_authenticated = peer.http.is_some() && !peer.is_in_process;
        if !is_just_authenticated && !peer.is_test && peer.caller.is_expired_or_revoked() {
            let why = "The credentials are no longer valid.";
            return Err(RpcError::refused(Refusal::Unauthenticated, why));
        }
        let cost = match &request.method {
            Ok(Method::Listen(listen)) => listen::cost_of(listen),
            _ => 1,
        };
        let cost = cost - u32::from(std::mem::take(&mut peer.has_spent_rate));
        if cost > 0 {
            self.pipeline.limits.admit_requests(peer.quota, cost)?;
        }
        let of_session =
            mirror::check(request, self.subject_of(request, endpoint), peer, endpoint)?;
        client.revision = match (&request.method, request.meta.revision.as_deref()) {
            (Ok(Method::Initialize(_)), _) => Revision::November2025,
            (_, Some(name)) => mirror::parse_revision(name)?,
            (Ok(Method::Discover), None) => Revision::July2026,
            (_, None) => of_session,
        };
        let session = &peer.session;
        if !client.revision.is_modern() {
            client.log_level = session.log_level.filter(|_| peer.streams);
            match self.why_no_questions(peer) {
                Some(why) => client.input_channel = InputChannel::None(why),
                None => {
                    client.capabilities = session.capabilities;
                    client.input_channel = session
                        .id
                        .map_or(InputChannel::Result, InputChannel::Request);
                }
            }
            return Ok(session.id);
        }
        let meta = &request.meta;
        let (Some(_), Some(declared)) = (&meta.revision, &meta.capabilities) else {
            return Err(RpcError::invalid_meta(request.method.as_ref().err().map_or(
                "params._meta needs io.modelcontextprotocol/protocolVersion and io.modelcontextprotocol/clientCapabilities.",
                String::as_str,
            )));
        };
        client.capabilities = declared.into();
        client.extensions = declared.extensions();
        client.log_level = meta.log_level.filter(|_| peer.streams);
        if let Some(id) = session.id.filter(|_| peer.is_in_process) {
            client.input_channel = InputChannel::Request(id);
        }
        // This revision has no sessions. Over HTTP, a client cancels by hanging up.
        Ok(session.id.filter(|_| session.is_kept))
    }

    /// The name or URI that the `Mcp-Name` header must repeat.
    fn subject_of<'a>(&self, request: &'a Request<'_>, endpoint: &Endpoint) -> Option<&'a str> {
        match request.method.as_ref().ok()? {
            Method::Other(params) => match self.extension_method(&request.method_name, endpoint)? {
                (_, (_, MethodHandler::Bare { name_param, .. })) => {
                    params.get((*name_param)?)?.as_str()
                }
                _ => None,
            },
            method => method.subject(),
        }
    }

    /// Why a 2025 client could not be sent a question, or its answer could get lost.
    fn why_no_questions(&self, peer: &Peer) -> Option<&'static str> {
        static OTHER_REPLICA: LazyLock<String> = LazyLock::new(|| {
            format!("the answer of a 2025 client could reach another {UNREACHABLE_REPLICA}")
        });
        if !peer.streams {
            return Some(
                "that cannot be done in a batch, or without text/event-stream in the Accept header",
            );
        }
        let is_carried = peer.session.id.is_some() && !peer.session.is_kept;
        (is_carried && self.replicas.may_lose_messages).then(|| OTHER_REPLICA.as_str())
    }
}

/// What is known of a request's client before its revision is.
fn describe_client(
    id: RequestId<'_>,
    meta: &RequestMeta<'_>,
    peer: &Peer,
    endpoint: &Endpoint,
) -> ClientContext {
    let name = meta.client_name().map(|name| client_name(&name));
    ClientContext {
        caller: peer.caller.clone(),
        quota: peer.quota,
        http: peer.http.clone(),
        name: name.or_else(|| peer.session.client_name.clone()),
        endpoint_domain: endpoint.domain.clone(),
        revision: peer.session.revision,
        capabilities: InputCapabilities::default(),
        extensions: Vec::new(),
        input_channel: InputChannel::Result,
        has_timeout: peer.has_timeout,
        outbox: Arc::new(Outbox::new(meta.progress_token().filter(|_| peer.streams))),
        log_level: None,
        is_subscriber: false,
        trace: trace_of(meta, peer),
        request_id: traced_id(id),
    }
}

/// The W3C trace context. `_meta` wins over the HTTP headers, which may describe only the transport's
/// own request.
fn trace_of(meta: &RequestMeta<'_>, peer: &Peer) -> Option<(String, String)> {
    static TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
    static TRACESTATE: HeaderName = HeaderName::from_static("tracestate");
    let header = |name| peer.http.as_ref()?.headers.get(name)?.to_str().ok();
    let is_short = |field: &&str| field.len() <= MAX_TRACE_FIELD_BYTES;
    let context = |parent: Option<&str>, state: Option<&str>| {
        let parent = parent.filter(|it| is_short(it) && trace_id_in(it).is_some())?;
        let state = state.filter(is_short).unwrap_or_default();
        Some((parent.to_owned(), state.to_owned()))
    };
    context(meta.traceparent.as_deref(), meta.tracestate.as_deref())
        .or_else(|| context(Some(header(&TRACEPARENT)?), header(&TRACESTATE)))
}

/// The request's id for its span. It is copied only if some subscriber wants the span's level.
fn traced_id(id: RequestId<'_>) -> Option<String> {
    if LevelFilter::current() < Level::DEBUG || id.get().len() > MAX_TRACED_ID_BYTES {
        return None;
    }
    Some(serde_json::from_str(id.get()).unwrap_or_else(|_| id.get().to_owned()))
}

/// The tool that a message calls.
fn tool_of<'a>(message: &RpcMessage<'_>, endpoint: &'a Endpoint) -> Option<&'a Arc<Function>> {
    if let RpcMessage::Request(request) = message
        && let Ok(Method::CallTool(call)) = &request.method
    {
        return endpoint.find(Primitive::Tool, &call.name);
    }
    None
}

/// The reply to one message of a batch, if it has any.
async fn reply_of(handled: Handled) -> Option<Reply> {
    match handled {
        Handled::Accepted => None,
        Handled::Ready(reply) => Some(reply),
        Handled::Pending(stream) => stream.finish().await.filter(|reply| !reply.json.is_empty()),
    }
}

/// The reply to a batch. The memory permits of its parts end here, so that it can be counted as a
/// whole.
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

fn route(
    request: RequestContext<'_>,
    name: &str,
    method: Result<Method<'_>, String>,
) -> Result<Handled, RpcError> {
    let revision = request.client.revision;
    if !revision.has_method(name) {
        return Err(RpcError::unknown_method(name, revision));
    }
    let method = method.map_err(|why| {
        let of_extension = request.driver.extension_method(name, request.endpoint);
        if Method::is_built_in(name) || of_extension.is_some() {
            RpcError::invalid_params(why)
        } else {
            RpcError::unknown_method(name, revision)
        }
    })?;
    match method {
        Method::CallTool(params) => calls::call_by_name(request, Primitive::Tool, params),
        Method::GetPrompt(params) => calls::call_by_name(request, Primitive::Prompt, params),
        Method::ReadResource(params) => calls::read_resource(request, params),
        Method::Complete(params) => calls::complete(request, *params),
        Method::List(list, page) => lists::list(request, list, page.cursor),
        Method::Discover => lists::discover(request),
        Method::Initialize(params) => lists::initialize(request, params),
        Method::ListSkills(page) => skills::list_skills(request, page.cursor),
        Method::GetSkill(skill) => skills::get_skill(request, &skill.uri),
        Method::ReadDirectory(folder) => {
            skills::read_directory(request, &folder.uri, folder.cursor)
        }
        Method::SetLevel(params) => {
            request.peer.session.log_level = Some(params.level);
            request.reply(&Map::new())
        }
        Method::Listen(params) => listen::listen(request, *params),
        Method::Subscribe(resource) => subscribe::subscribe(request, name, resource.uri, true),
        Method::Unsubscribe(resource) => subscribe::subscribe(request, name, resource.uri, false),
        Method::Ping => request.reply(&Map::new()),
        Method::Other(params) => calls::call_method(request, name, *params),
    }
}
