//! One call, as the connection hands it to the pipeline.

use std::sync::Arc;

use http::request::Parts;
use serde_json::{Value, json};

use super::{
    limits::{Permit, QuotaKey},
    outbox::Outbox,
};
use crate::{
    api::{Caller, LogLevel, Refusal, capabilities::InputCapabilities},
    catalog::{Function, Handler, Primitive},
    wire::{Revision, RpcError},
};

/// A function, its arguments, and who calls it.
#[derive(Clone)]
pub struct Invocation {
    /// The tool, prompt, resource or method.
    pub function: Arc<Function>,
    /// Which of its handlers runs.
    pub operation: Operation,
    /// Its arguments, which are repaired when the call is admitted.
    pub arguments: Value,
    /// What `resources/read` asked for.
    pub uri: Option<String>,
    /// Who calls it.
    pub client: ClientContext,
    /// What large arguments hold of the memory budget, if the call may outlive its request.
    pub memory: Option<Arc<Permit>>,
}

/// Which of a function's handlers runs. The rare inputs are boxed, because a call is moved often.
#[derive(Clone)]
pub enum Operation {
    Run,
    /// Runs an extension's method of this name.
    Method(&'static str),
    /// Offers values for one argument, given the text typed so far.
    Complete(Arc<dyn Handler>, Box<Value>),
    /// Lists a template's resources, from a cursor.
    List(Arc<dyn Handler>, Box<Value>),
}

/// Who is calling, what they can do, and what they asked to be told.
#[derive(Clone)]
pub struct ClientContext {
    /// Who has signed in.
    pub caller: Caller,
    /// Whose rate and shares the call counts against.
    pub quota: QuotaKey,
    /// The head of the HTTP request, if there is one.
    pub http: Option<Arc<Parts>>,
    /// The name that the client's program gives itself.
    pub name: Option<Arc<str>>,
    /// The domain of the endpoint that it called, or `None` for the one that serves all.
    pub endpoint_domain: Option<String>,
    /// The revision of MCP that it speaks.
    pub revision: Revision,
    /// The kinds of question that it can be asked.
    pub capabilities: InputCapabilities,
    /// The ids of the extensions that it has declared.
    pub extensions: Vec<String>,
    /// How a question reaches it.
    pub input_channel: InputChannel,
    /// Whether it gives up on a reply that takes long. Only a client in this process does not.
    pub has_timeout: bool,
    /// What it is sent before the reply.
    pub outbox: Arc<Outbox>,
    /// The lowest level of log message that it wants, if it wants any.
    pub log_level: Option<LogLevel>,
    /// Whether the server makes the call in its name, because it has subscribed to the resource.
    pub is_subscriber: bool,
    /// The W3C `traceparent` and `tracestate` of the request.
    pub trace: Option<(String, String)>,
    /// The request's id, which is copied only while spans are recorded.
    pub request_id: Option<String>,
}

/// How a question reaches the client.
#[derive(Clone, Copy)]
pub enum InputChannel {
    /// In an `input_required` result. The client comes back with the answers.
    Result,
    /// In a request of ours, which is answered within the session with this id.
    Request(u128),
    /// It cannot, for this reason.
    None(&'static str),
}

impl ClientContext {
    /// A caller who has no request open.
    pub fn without_request(caller: Caller, quota: QuotaKey, http: Option<Arc<Parts>>) -> Self {
        Self {
            caller,
            quota,
            http,
            name: None,
            endpoint_domain: None,
            revision: Revision::July2026,
            capabilities: InputCapabilities::default(),
            extensions: Vec::new(),
            input_channel: InputChannel::Result,
            has_timeout: true,
            outbox: Arc::default(),
            log_level: None,
            is_subscriber: false,
            trace: None,
            request_id: None,
        }
    }

    /// The same client, for a call that the server makes in its name. It is sent and asked nothing.
    pub fn without_messages(&self) -> Self {
        Self {
            name: self.name.clone(),
            revision: self.revision,
            ..Self::without_request(self.caller.clone(), self.quota, self.http.clone())
        }
    }

    /// The id of the trace that its request is part of.
    pub(super) fn trace_id(&self) -> Option<String> {
        trace_id_in(&self.trace.as_ref()?.0)
    }

    /// Whether it has declared the extension with this id.
    pub fn has_extension(&self, id: &str) -> bool {
        self.extensions.iter().any(|declared| declared == id)
    }

    /// Refuses the request unless the client has declared the extension. `subject` is what needs it.
    pub fn require_extension(&self, id: &str, subject: &str) -> Result<(), RpcError> {
        if self.has_extension(id) {
            return Ok(());
        }
        let message =
            format!("`{subject}` needs a client of MCP 2026-07-28 with the extension {id}.");
        let mut error = RpcError::missing_capability(message, json!({ "extensions": { id: {} } }));
        error.refusal = Some(Refusal::Malformed);
        if !self.revision.is_modern() {
            error.status = 200;
        }
        Err(error)
    }
}

impl Invocation {
    /// A call of the function itself.
    pub fn new(function: Arc<Function>, arguments: Value, client: ClientContext) -> Self {
        Self {
            function,
            operation: Operation::Run,
            arguments,
            uri: None,
            client,
            memory: None,
        }
    }

    /// Makes it a read of the resource at `uri`.
    pub(crate) fn of_uri(mut self, uri: String) -> Self {
        self.uri = Some(uri);
        self
    }

    /// The caller, the function and the arguments, as bytes that are the same whenever this call is
    /// sent again.
    pub fn identity(&self) -> Vec<u8> {
        let function = &self.function;
        let owner = self.client.caller.owner();
        let mut identity = json!([
            owner,
            function.primitive.noun(),
            function.name(),
            self.arguments
        ]);
        // A client may order its keys differently, or write 3.0 for 3, when it sends them again.
        function.input.retype(&mut identity[3]);
        for filter in &function.identity_filters {
            filter(&mut identity[3]);
        }
        identity.sort_all_objects();
        identity.to_string().into_bytes()
    }

    /// The MCP method, such as `tools/call`.
    pub fn method(&self) -> &'static str {
        match (&self.operation, self.function.primitive) {
            (Operation::Complete(..), _) => "completion/complete",
            (Operation::List(..), _) => "resources/list",
            (Operation::Method(name), _) => name,
            (Operation::Run, Primitive::Prompt) => "prompts/get",
            (Operation::Run, Primitive::Resource) => "resources/read",
            (Operation::Run, _) => "tools/call",
        }
    }
}

/// The trace id of a W3C `traceparent`, which is `version-trace-parent-flags`.
pub fn trace_id_in(traceparent: &str) -> Option<String> {
    let id = traceparent.split('-').nth(1)?;
    let is_valid = id.len() == 32
        && id
            .bytes()
            .all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
        && id.bytes().any(|digit| digit != b'0');
    is_valid.then(|| id.to_owned())
}
