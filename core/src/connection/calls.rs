//! The methods that run a function, and those that extensions add. Each finds its function, and
//! hands it to the pipeline.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use serde_json::{Map, Value};

use super::{
    bare,
    hooks::MethodHandler,
    mirror,
    reply_stream::{Handled, ReplyStream},
    request::{ReplyMemory, RequestContext},
    rounds,
};
use crate::{
    api::capabilities::InputCapabilities,
    call::{ClientContext, Invocation, Operation, Permit, ResumeFrom, Resumption, ToolCall},
    catalog::{Function, Primitive},
    util::excerpt,
    wire::{
        RpcError,
        params::{CallParams, CompleteParams, CompleteReference, ReadParams},
        results::complete_result,
    },
};

/// RFC 9110 asks that URIs of 8,000 bytes work. A longer one is not matched against any template.
const MAX_URI_BYTES: usize = 8192;

/// `tools/call` and `prompts/get`.
pub(super) fn call_by_name(
    mut request: RequestContext<'_>,
    primitive: Primitive,
    params: CallParams<'_>,
) -> Result<Handled, RpcError> {
    let caller = &request.client.caller;
    let found = request.endpoint.find_for(primitive, &params.name, caller)?;
    let mut function = found.clone();
    let mut arguments = match params.arguments {
        Value::Null => Map::new().into(),
        object @ Value::Object(_) => object,
        _ => {
            return Err(RpcError::invalid_params(
                "Invalid params: `arguments` must be an object.",
            ));
        }
    };
    if primitive == Primitive::Tool {
        run_call_hooks(&mut request, &mut function, &mut arguments)?;
    }
    let resumption = resumption(&request, params.request_state, params.input_responses);
    start(request, resumption, |client| {
        Invocation::new(function, arguments, client)
    })
}

/// Lets extensions change the arguments, or send the call to another tool.
fn run_call_hooks(
    request: &mut RequestContext<'_>,
    tool: &mut Arc<Function>,
    arguments: &mut Value,
) -> Result<(), RpcError> {
    let pipeline = &request.driver.pipeline;
    let mut call = ToolCall {
        endpoint: request.endpoint,
        client: &request.client,
        limits: &pipeline.limits,
        ignored: &pipeline.ignored,
        tool,
        arguments: arguments.take(),
        memory: request.memory.take(),
    };
    for hook in &pipeline.hooks.on_call {
        let before = call.tool;
        if catch_unwind(AssertUnwindSafe(|| hook(&mut call))).is_err() {
            return Err(RpcError::hook_panicked());
        }
        if !Arc::ptr_eq(before, call.tool) {
            *request.redirected_to = Some(call.tool.clone());
            call.endpoint
                .find_for(Primitive::Tool, call.tool.name(), call.caller())?;
            mirror::check_those_sent(request.peer, &call.tool.mirrored, &call.arguments)?;
        }
    }
    *arguments = call.arguments;
    request.memory = call.memory;
    if let Some(other) = request.redirected_to {
        *tool = other.clone();
    }
    Ok(())
}

pub(super) fn read_resource(
    request: RequestContext<'_>,
    params: ReadParams,
) -> Result<Handled, RpcError> {
    let (function, variables) = find_resource(&request, &params.uri)?;
    let resumption = resumption(&request, params.request_state, params.input_responses);
    start(request, resumption, |client| {
        Invocation::new(function, variables, client).of_uri(params.uri)
    })
}

/// The resource that `uri` names, with the values of its template's variables.
pub(super) fn find_resource(
    request: &RequestContext<'_>,
    uri: &str,
) -> Result<(Arc<Function>, Value), RpcError> {
    if uri.len() > MAX_URI_BYTES {
        let message = format!("A resource's URI has at most {MAX_URI_BYTES} bytes.");
        return Err(RpcError::invalid_params(message));
    }
    let caller = &request.client.caller;
    let of_caller = || Some((request.endpoint.find_callers_uri(uri, caller)?, Map::new()));
    let Some((function, variables)) = request.endpoint.find_uri(uri).or_else(of_caller) else {
        let message = format!("Resource not found: {}", excerpt(uri));
        let revision = request.client.revision;
        return Err(RpcError::unknown_resource(message, uri, revision));
    };
    function.authorise(caller)?;
    Ok((function.clone(), variables.into()))
}

/// `completion/complete`. An argument without a completer is completed from its schema.
pub(super) fn complete(
    mut request: RequestContext<'_>,
    params: CompleteParams,
) -> Result<Handled, RpcError> {
    let endpoint = request.endpoint;
    let caller = &request.client.caller;
    let typed = params.argument;
    let function = match params.reference {
        CompleteReference::Prompt { name } => {
            endpoint.find_for(Primitive::Prompt, &name, caller)?
        }
        CompleteReference::Resource { uri } => endpoint
            .all(Primitive::Resource)
            .filter(|function| function.is_enabled() && endpoint.is_visible_to(function, caller))
            .find(|function| function.location.as_ref().is_some_and(|at| at.uri == uri))
            .ok_or_else(|| {
                RpcError::unknown_name(format!("Unknown resource template `{}`.", excerpt(&uri)))
            })?,
    };
    let mut completers = function.completers.iter();
    let Some((_, completer)) = completers.find(|(name, _)| *name == typed.name) else {
        let mut values = choices(&function.input_schema()["properties"][&typed.name]);
        let prefix = typed.value.to_lowercase();
        values.retain(|value| value.to_lowercase().starts_with(&prefix));
        return request.reply(&complete_result(&values));
    };
    let operation = Operation::Complete(completer.clone(), Box::new(typed.value.into()));
    let filled_in = params.context["arguments"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    // This method has no way to ask a question.
    request.client.capabilities = InputCapabilities::default();
    start(request, None, |client| Invocation {
        operation,
        ..Invocation::new(function.clone(), filled_in.into(), client)
    })
}

fn choices(schema: &Value) -> Vec<String> {
    if schema["type"] == "boolean" {
        return vec!["true".to_owned(), "false".to_owned()];
    }
    let as_text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let values = schema["enum"].as_array().into_iter().flatten();
    values.map(as_text).collect()
}

/// What a 2026 client has sent to go on with a call that asked questions, if anything.
fn resumption(
    request: &RequestContext<'_>,
    state: Option<String>,
    responses: Option<Box<Map<String, Value>>>,
) -> Option<Resumption> {
    let resumes = request.client.revision.is_modern() && (state.is_some() || responses.is_some());
    resumes.then(|| Resumption {
        from: state.map_or(ResumeFrom::Start, ResumeFrom::Sealed),
        responses: *responses.unwrap_or_default(),
    })
}

/// Admits the call that `describe` gives, and returns the stream that runs it.
fn start(
    mut request: RequestContext<'_>,
    resumption: Option<Resumption>,
    describe: impl FnOnce(ClientContext) -> Invocation,
) -> Result<Handled, RpcError> {
    let pipeline = &request.driver.pipeline;
    let handle = request.reply_handle();
    let registration = request.register();
    let mut call = describe(request.client);
    if !call.function.is_read_only() {
        pipeline.limits.admit_write(call.client.quota)?;
    }
    // A runner may go on with the call after the reply, and its arguments then still count.
    let outlives_request = |memory: &mut Permit| {
        !memory.is_empty() && matches!(pipeline.runner_of(&call), Ok(Some(_)))
    };
    call.memory = request.memory.take_if(outlives_request).map(Arc::new);
    let memory =
        ReplyMemory::new(request.peer, request.memory).running(&call.function, handle.revision);
    let outbox = call.client.outbox.clone();
    // The 2025 revisions forbid taking a hang-up for a cancellation.
    let outlives_its_client = !handle.revision.is_modern();
    let work = rounds::run(pipeline.admit(call, resumption)?, handle, memory);
    let keep_alive = request.driver.keep_alive;
    let stream = ReplyStream::new(work, registration, outbox, keep_alive, outlives_its_client);
    Ok(Handled::Pending(stream))
}

/// A method of an extension.
pub(super) fn call_method(
    request: RequestContext<'_>,
    name: &str,
    mut params: Map<String, Value>,
) -> Result<Handled, RpcError> {
    let driver = request.driver;
    let Some((extension, &(name, ref handler))) = driver.extension_method(name, request.endpoint)
    else {
        return Err(RpcError::unknown_method(name, request.client.revision));
    };
    let is_public = request.endpoint.is_public && extension.is_public;
    if request.client.caller.is_anonymous() && !is_public {
        return Err(RpcError::denied(name, None, true));
    }
    let MethodHandler::Bare { handle, .. } = handler else {
        let mut take = |key| params.shift_remove(key).unwrap_or_default();
        let state = serde_json::from_value(take("requestState")).ok();
        let responses = serde_json::from_value(take("inputResponses")).ok();
        let resumption = resumption(&request, state, responses);
        let function = driver.method_functions[name].clone();
        return start(request, resumption, |client| Invocation {
            operation: Operation::Method(name),
            ..Invocation::new(function, params.into(), client)
        });
    };
    bare::serve(request, name, handle.clone(), params)
}
