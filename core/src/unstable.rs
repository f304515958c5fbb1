//! What tasks need beyond the seams in [`extension`](crate::extension). **It is unstable:** any release
//! may change it, and `toolrack` does not re-export it.
//!
//! A task outlives its request, so its extension takes calls out of the pipeline's hands with a
//! [`CallRunner`], follows each with a [`CallMonitor`], and starts later rounds itself with [`admit`].

use std::{any::Any, sync::Arc};

use serde_json::{Map, Value, value::RawValue};

use crate::{
    api::{Ctx, Outcome, Refusal, ToolError, error::MissingRequirement},
    catalog::Primitive,
    connection::{ClientRequest, MethodHandler, RequestHook},
    extension::{Extension, ServerHandle},
    wire::RpcError,
};

pub use crate::{
    api::{
        caller::CallerSnapshot, capabilities::InputCapabilities, error_snapshot::ErrorSnapshot,
        output::Questions,
    },
    call::{
        AdmittedCall, CallGuard, CallMonitor, CallRunner, CallState, ClientContext, FunctionStatus,
        Invocation, ResumeFrom, Resumption,
    },
    wire::results::{wrap, wrap_text},
};

/// Lets `runner` run the calls that it chooses.
pub fn with_runner(mut extension: Extension, runner: Arc<dyn CallRunner>) -> Extension {
    extension.hooks.call.runners.push(runner);
    extension
}

/// Adds a method that is not a call. It holds a listener's place and no call's slot, and observers
/// hear only of its refusals. The `Mcp-Name` header must repeat the param `name_param`.
pub fn with_bare_method(
    mut extension: Extension,
    name: &'static str,
    name_param: &'static str,
    handle: RequestHook<Map<String, Value>, Box<RawValue>>,
) -> Extension {
    let handler = MethodHandler::Bare { name_param, handle };
    extension.protocol.methods.push((name, handler));
    extension
}

/// Admits a round of a tool that no request is waiting for.
pub fn admit(
    server: &ServerHandle,
    tool: &str,
    arguments: Value,
    client: ClientContext,
    resumption: Option<Resumption>,
) -> Result<AdmittedCall, RpcError> {
    let pipeline = server.driver().ok_or_else(shutting_down)?.pipeline.clone();
    let endpoint = pipeline.registry.everything();
    let function = endpoint.find_for(Primitive::Tool, tool, &client.caller)?;
    if !function.is_enabled() {
        return Err(RpcError::unknown_name(format!("`{tool}` is disabled.")));
    }
    pipeline.admit(
        Invocation::new(function.clone(), arguments, client),
        resumption,
    )
}

/// The refusal of work that comes too late.
pub fn shutting_down() -> RpcError {
    RpcError::refused(Refusal::Busy, "The server is shutting down.")
}

/// The client that sent a request.
pub fn client_of_request(request: &ClientRequest) -> &ClientContext {
    &request.client
}

/// The client of a call, unless a test has made up the context.
pub fn client_of_call(ctx: &Ctx) -> Option<&ClientContext> {
    let context: &dyn Any = &*ctx.call;
    Some(&context.downcast_ref::<CallState>()?.call.client)
}

/// A caller that was stored, as a client that has no request open.
pub fn stored_client(
    server: &ServerHandle,
    caller: CallerSnapshot,
) -> Result<ClientContext, RpcError> {
    let caller = caller.restore();
    let quota = server
        .driver()
        .ok_or_else(shutting_down)?
        .pipeline
        .limits
        .quota(&caller);
    Ok(ClientContext::without_request(caller, quota, None))
}

/// An error that observers count under `outcome`, and that is not logged.
pub fn error_with_outcome(outcome: Outcome, code: &str, message: &str) -> ToolError {
    ToolError::with_outcome(outcome, code.to_owned(), message)
}

/// Whether the call lacked a scope, a quota or valid arguments, or had a question that its client
/// cannot be asked. A function finds those out before it acts.
pub fn was_refused(error: &ToolError) -> bool {
    error.outcome() == Outcome::InvalidArguments
        || error.retry_after().is_some()
        || matches!(
            error.0.missing,
            Some(MissingRequirement::Scope(_) | MissingRequirement::Capability(_))
        )
}

/// The error that [`Ctx::require_scope`] gives.
pub fn missing_scope(scope: &str) -> ToolError {
    ToolError::missing_scope(scope)
}
