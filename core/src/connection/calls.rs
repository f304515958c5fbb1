//! The methods that run a function: find it, hand it to the pipeline, and reply when it has ended.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{
    conversation::{Conversation, InputChannel},
    reply_memory::ReplyMemory,
    reply_stream::Handled,
    request::RequestContext,
    shape::Subject,
};
use crate::{
    api::ctx::Capabilities,
    call::{self, ClientContext, Invocation, Operation, Resumption},
    catalog::{Function, Primitive},
    platform::IS_ISOLATE,
    wire::{
        RpcError, excerpt,
        params::{CallParams, ReadParams},
    },
};

/// The W3C limit for `tracestate`.
const MAX_TRACE_FIELD: usize = 512;
/// RFC 9110 asks that URIs of 8,000 bytes work. A longer one is not matched against any template.
const MAX_URI_BYTES: usize = 8192;

impl<'a> RequestContext<'a> {
    pub(super) fn call_by_name(
        self,
        primitive: Primitive,
        call: CallParams<'_>,
    ) -> Result<Handled, RpcError> {
        let function = call::find(self.endpoint, primitive, &call.name, &self.peer.caller)?;
        let arguments = match call.arguments {
            Value::Null => Map::new().into(),
            object @ Value::Object(_) => object,
            _ => {
                return Err(RpcError::invalid_params(
                    "Invalid params: `arguments` must be an object.",
                ));
            }
        };
        let resumption = self.resumption(call.request_state, call.input_responses);
        if call::is_proxy(function) {
            return self.call_through(function, arguments, resumption);
        }
        self.call_function(function, arguments, resumption)
    }

    pub(super) fn call_function(
        self,
        function: &Arc<Function>,
        arguments: Value,
        resumption: Option<Resumption>,
    ) -> Result<Handled, RpcError> {
        self.check_task_support(function)?;
        // The rest of a page that was cut is in the store, and the tool would not know its cursor.
        let endpoint = self.endpoint;
        if function.max_result.is_some()
            && let Some(cursor) = call::cursor_among(&arguments, function.name())
            && let Some(reader) = endpoint.find(Primitive::Tool, call::READ_RESULT)
            && reader.is_built_in()
        {
            let arguments = json!({ "handle": cursor });
            return self.start(reader, Operation::Run, arguments, None, Subject::Named);
        }
        self.start(
            function,
            Operation::Run,
            arguments,
            resumption,
            Subject::Named,
        )
    }

    pub(super) fn read_resource(self, read: ReadParams) -> Result<Handled, RpcError> {
        let (function, variables) = self.find_resource(&read.uri)?;
        let resumption = self.resumption(read.request_state, read.input_responses);
        self.start(
            function,
            Operation::Run,
            variables,
            resumption,
            Subject::Uri(read.uri),
        )
    }

    pub(super) fn find_resource(&self, uri: &str) -> Result<(&'a Arc<Function>, Value), RpcError> {
        if uri.len() > MAX_URI_BYTES {
            let message = format!("A resource's URI has at most {MAX_URI_BYTES} bytes.");
            return Err(RpcError::invalid_params(message));
        }
        let found = self.endpoint.find_uri(uri).or_else(|| {
            let function = self.endpoint.find_callers_uri(uri, &self.peer.caller)?;
            Some((function, Map::new()))
        });
        let Some((function, variables)) = found else {
            let message = format!("Resource not found: {}", excerpt(uri));
            return Err(RpcError::unknown_resource(
                message,
                uri,
                self.negotiated.revision,
            ));
        };
        call::authorise(function, &self.peer.caller)?;
        Ok((function, variables.into()))
    }

    fn resumption(
        &self,
        state: Option<String>,
        responses: Option<Box<Map<String, Value>>>,
    ) -> Option<Resumption> {
        let resumes =
            self.negotiated.revision.is_modern() && (state.is_some() || responses.is_some());
        resumes.then(|| Resumption {
            state,
            responses: *responses.unwrap_or_default(),
        })
    }

    pub(super) fn start(
        mut self,
        function: &Arc<Function>,
        operation: Operation,
        arguments: Value,
        resumption: Option<Resumption>,
        subject: Subject,
    ) -> Result<Handled, RpcError> {
        if !function.is_read_only() {
            self.driver.pipeline.limits.admit_write(self.peer.quota)?;
        }
        let memory = ReplyMemory::new(self.peer, self.memory.take());
        let memory = memory.running(function, self.negotiated.revision);
        let channel = self.channel();
        let mut client = self.client();
        if matches!(operation, Operation::Run) && !matches!(channel, InputChannel::Closed(_)) {
            client.capabilities = self.negotiated.capabilities;
        }
        let (function, outbox) = (function.clone(), client.outbox.clone());
        let call = Invocation {
            function,
            operation,
            arguments,
            uri: match &subject {
                Subject::Uri(uri) => Some(uri.clone()),
                Subject::Named => None,
            },
            client,
        };
        let first_round = self.driver.pipeline.admit(call, resumption)?;
        let conversation = Conversation {
            reply_handle: self.reply_handle(),
            channel,
            subject,
        };
        // The 2025 revisions forbid taking a hang-up for a cancellation.
        let outlives_its_client = !self.negotiated.revision.is_modern();
        let work = conversation.run(first_round, memory);
        Ok(self.reply_stream(outbox, outlives_its_client, work))
    }

    /// The peer, as one who cannot be asked anything.
    pub(super) fn client(&self) -> ClientContext {
        let trace_field = |field: Option<&str>| {
            (field.filter(|field| field.len() <= MAX_TRACE_FIELD)).map(str::to_owned)
        };
        let trace_state = || trace_field(self.meta.tracestate.as_deref()).unwrap_or_default();
        ClientContext {
            caller: self.peer.caller.clone(),
            quota: self.peer.quota,
            http: self.peer.http.clone(),
            capabilities: Capabilities::default(),
            delivery: self.negotiated.delivery,
            outbox: self.outbox(),
            log_level: self.negotiated.log_level.filter(|_| self.peer.streams),
            trace: trace_field(self.meta.traceparent.as_deref())
                .map(|parent| (parent, trace_state())),
            request: call::traced_request(self.id, self.negotiated.revision),
        }
    }

    fn channel(&self) -> InputChannel {
        match self.negotiated.id {
            _ if self.negotiated.revision.is_modern() => InputChannel::Rounds,
            _ if !self.peer.streams => InputChannel::Closed(
                "that cannot be done in a batch, or without text/event-stream in the Accept header",
            ),
            _ if IS_ISOLATE && !self.negotiated.is_kept => InputChannel::Closed(
                "the answer of a 2025 client could reach another copy of this Worker. Use a client of MCP 2026-07-28",
            ),
            None => InputChannel::Sessionless,
            Some(_) if self.driver.replicas.may_lose_messages && !self.negotiated.is_kept => {
                InputChannel::Closed(
                    "the answer of a 2025 client could reach another replica. Set MCP_STORE_URL on the server, or use a client of MCP 2026-07-28",
                )
            }
            Some(session) => InputChannel::Requests(session),
        }
    }
}
