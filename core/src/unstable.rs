//! What tasks need beyond the seams in [`extension`](crate::extension). **It is unstable:** any release
//! may change it, and `toolrack` does not re-export it.
//!
//! A task outlives its request, so its extension takes calls out of the pipeline's hands with a
//! [`CallRunner`], follows each with a [`CallMonitor`], and starts later rounds itself with [`admit`].

use std::{any::Any, sync::Arc};

use serde_json::Value;

use crate::{
    api::{Caller, Ctx, Outcome, Refusal, ToolError, error::MissingRequirement},
    catalog::{Function, Primitive},
    connection::ClientRequest,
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
        Invocation, Permit, ResumeFrom, Resumption,
    },
    wire::results::{wrap, wrap_text},
};

/// Lets `runner` run the calls that it chooses.
pub fn with_runner(mut extension: Extension, runner: Arc<dyn CallRunner>) -> Extension {
    extension.hooks.call.runners.push(runner);
    extension
}

/// The tool, if this server can run it for `caller`.
pub fn find_tool(
    server: &ServerHandle,
    domain: &str,
    tool: &str,
    caller: &Caller,
) -> Result<Arc<Function>, RpcError> {
    let endpoint = server.endpoint(None).ok_or_else(shutting_down)?;
    let function = endpoint.find_for(Primitive::Tool, tool, caller)?;
    // Replicas that serve different domains may each have a tool of this name.
    if function.domain() != domain {
        let message = format!("This server has no `{tool}` in the domain `{domain}`.");
        return Err(RpcError::unknown_name(message));
    }
    if !function.is_enabled() {
        return Err(RpcError::unknown_name(format!("`{tool}` is disabled.")));
    }
    Ok(function.clone())
}

/// Admits a round of a tool that no request is waiting for.
pub fn admit(
    server: &ServerHandle,
    function: Arc<Function>,
    arguments: Value,
    client: ClientContext,
    resumption: Option<Resumption>,
    memory: Option<Permit>,
) -> Result<AdmittedCall, RpcError> {
    let pipeline = server.driver().ok_or_else(shutting_down)?.pipeline.clone();
    let mut call = Invocation::new(function, arguments, client);
    call.memory = memory.map(Arc::new);
    pipeline.admit(call, resumption)
}

/// Takes from the client's share of the memory budget what it needs to read `length` stored bytes
/// and to send them on.
pub fn reserve_memory(
    server: &ServerHandle,
    client: &ClientContext,
    length: usize,
) -> Result<Permit, RpcError> {
    let driver = server.driver().ok_or_else(shutting_down)?;
    driver.pipeline.limits.admit_stored(client.quota, length)
}

/// Grows a permit from [`reserve_memory`] to what it takes to parse these stored texts.
pub fn reserve_for_parsing(
    server: &ServerHandle,
    json: &[Vec<u8>],
    memory: &mut Permit,
) -> Result<(), RpcError> {
    let driver = server.driver().ok_or_else(shutting_down)?;
    driver.pipeline.limits.admit_stored_json(json, memory)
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

/// Whether the call had a question that its client cannot be asked.
pub fn could_not_ask(error: &ToolError) -> bool {
    matches!(error.0.missing, Some(MissingRequirement::Capability(_)))
}

/// The error that [`Ctx::require_scope`] gives.
pub fn missing_scope(scope: &str) -> ToolError {
    ToolError::missing_scope(scope)
}
