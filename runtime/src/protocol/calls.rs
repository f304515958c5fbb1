//! The methods that run a user's function: find it, authorise the caller, start it.

use std::sync::Arc;

use serde_json::{Map, Value};
use toolrack_schema::nearest;

use super::{
    Dispatched, Exchange, RpcError, Verdict,
    dispatch::{Turn, missing},
    reply::excerpt,
    results::Shaper,
};
use crate::{
    call::{Client, Invocation, Job, Resumption},
    registry::{Function, Primitive},
};

/// The W3C limit for `tracestate`.
const LONGEST_TRACE_FIELD: usize = 512;

impl<'a> Turn<'a, '_> {
    pub(super) fn call_by_name(mut self, primitive: Primitive) -> Result<Dispatched, RpcError> {
        let name = self
            .request
            .params
            .name
            .as_deref()
            .ok_or_else(|| missing("name"))?;
        let function = self.find(primitive, name)?;
        let mut arguments = match self.request.params.arguments.take() {
            Value::Null => Map::new(),
            Value::Object(arguments) => arguments,
            _ => {
                return Err(RpcError::invalid_params(
                    "Invalid params: `arguments` must be an object.",
                ));
            }
        };
        if primitive == Primitive::Prompt {
            drop_blank_fields(function, &mut arguments);
        }
        self.start(function, Job::Run, arguments.into())
    }

    pub(super) fn read_resource(self) -> Result<Dispatched, RpcError> {
        let uri = self
            .request
            .params
            .uri
            .as_deref()
            .ok_or_else(|| missing("uri"))?;
        let registry = &self.protocol.pipeline.registry;
        let found = registry
            .match_uri(uri)
            .find(|(function, _)| self.peer.endpoint.serves(function));
        let Some((function, variables)) = found else {
            let message = format!("Resource not found: {}", excerpt(uri));
            return Err(RpcError::no_such_resource(
                message,
                uri,
                self.terms.revision,
            ));
        };
        self.authorise(function)?;
        self.start(function, Job::Run, variables.into())
    }

    pub(super) fn find(
        &self,
        primitive: Primitive,
        name: &str,
    ) -> Result<&'a Arc<Function>, RpcError> {
        let (endpoint, registry) = (self.peer.endpoint, &self.protocol.pipeline.registry);
        if let Some(function) = registry
            .find(primitive, name)
            .filter(|found| endpoint.serves(found))
        {
            return self.authorise(function).map(|()| function);
        }
        let list = if primitive == Primitive::Tool {
            &endpoint.tools
        } else {
            &endpoint.prompts
        };
        let visible = list
            .visible_to(self.peer.caller)
            .map(|function| function.entry.name);
        let guess = nearest(name, visible).map(|guess| format!(" Did you mean `{guess}`?"));
        let (noun, name, guess) = (primitive.noun(), excerpt(name), guess.unwrap_or_default());
        Err(RpcError::invalid_params(format!(
            "Unknown {noun} `{name}`.{guess}"
        )))
    }

    pub(super) fn authorise(&self, function: &Function) -> Result<(), RpcError> {
        let caller = self.peer.caller;
        if function.allows(caller) {
            return Ok(());
        }
        let (name, scope) = (function.entry.name, function.entry.options.scope);
        let (code, message) = match scope {
            Some(scope) if !caller.is_anonymous() => (
                403,
                format!("insufficient_scope: `{name}` needs the scope `{scope}`."),
            ),
            Some(scope) => (
                401,
                format!("`{name}` needs credentials with the scope `{scope}`."),
            ),
            None => (401, format!("`{name}` needs credentials.")),
        };
        Err(RpcError::new(code, Verdict::Denied { scope }, message))
    }

    pub(super) fn start(
        self,
        function: &Arc<Function>,
        job: Job,
        arguments: Value,
    ) -> Result<Dispatched, RpcError> {
        let Self {
            protocol,
            peer,
            request,
            terms,
        } = self;
        let mut params = request.params;
        let progress_token = params.meta.progress_token().filter(|_| peer.streams);
        let trace_field = |field: Option<&str>| {
            field
                .filter(|f| f.len() <= LONGEST_TRACE_FIELD)
                .map(str::to_owned)
        };
        let client = Client {
            caller: peer.caller.clone(),
            http: peer.http.cloned(),
            // Only these three methods may ask questions.
            capabilities: if let Job::Run = job {
                terms.capabilities
            } else {
                Default::default()
            },
            wants_progress: progress_token.is_some(),
            progress_so_far: None,
            log_level: terms.log_level.filter(|_| peer.streams),
            traceparent: trace_field(params.meta.traceparent.as_deref()),
            tracestate: trace_field(params.meta.tracestate.as_deref()),
        };
        let resumes = params.request_state.is_some() || params.input_responses.is_some();
        let resumption = (resumes && terms.revision.is_modern()).then(|| {
            let responses = params
                .input_responses
                .take()
                .map(|responses| *responses)
                .unwrap_or_default();
            Box::new(Resumption {
                state: params.request_state.take(),
                responses,
            })
        });
        let shaper = Shaper {
            id: request.id.to_owned(),
            progress_token: progress_token.map(ToOwned::to_owned),
            revision: terms.revision,
            uri: params.uri.as_deref().unwrap_or_default().to_owned(),
            tail: protocol.result_tail.clone(),
        };
        let invocation = Invocation {
            function: function.clone(),
            job,
            arguments,
            client,
            resumption,
        };
        Exchange::start(&protocol.pipeline, invocation, shaper).map(Dispatched::Running)
    }
}

/// A prompt's arguments come from a form, where an optional field that is left out arrives empty.
fn drop_blank_fields(prompt: &Function, arguments: &mut Map<String, Value>) {
    for param in prompt.entry.params {
        let optional = (param.optional)() || param.options.default.is_some();
        if optional && arguments.get(param.name).is_some_and(|value| value == "") {
            arguments.shift_remove(param.name);
        }
    }
}
