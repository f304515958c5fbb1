//! Makes a call's error fit for its client: logged if it is the server's fault, free of secrets, and
//! clear about whether the call may have taken effect.

use std::mem::take;

use serde_json::{Value, json};

use super::{
    context::{CallState, FunctionStatus},
    invocation::Invocation,
};
use crate::{
    api::{
        Outcome, ToolError,
        error::{ERROR_KEY, MissingRequirement, RpcKind, VerbatimError, causes},
        output_access::change_json,
    },
    catalog::Primitive,
    util::{Panicked, random},
    wire::RpcError,
};

pub const CHECK_BEFORE_RETRY: &str = "Check whether it took effect before you call it again.";

pub(super) fn log_and_redact(mut error: ToolError, state: &CallState) -> ToolError {
    let redactor = state.redactor();
    let domain = state.call.function.domain();
    let tool = state.call.function.name();
    let source = error.0.source.take();
    let cause = source
        .as_ref()
        .map(|source| redactor.redact(format!("{source:#}")));
    match error.outcome() {
        Outcome::InvalidArguments if error.0.hint.is_none() => {
            error.0.hint = state.call.function.nearest_example(&state.call.arguments);
        }
        Outcome::Unavailable => {
            let error = redactor.redact(error.0.message.clone());
            tracing::error!(target: "toolrack", domain, tool, error, source = cause, "unavailable");
        }
        Outcome::InternalError => {
            let error_id = format!("{:016x}", random());
            tracing::error!(target: "toolrack", error_id, domain, tool, error = cause, "internal error");
            let mut causes = source.iter().flat_map(causes);
            if causes.any(|cause| cause.is::<Panicked>()) {
                error.0.outcome = Outcome::Panic;
            }
            error.0.message = format!(
                "{} Its log has the cause under the id {error_id}.",
                describe_failure(state)
            );
            return error;
        }
        _ => {}
    }
    redact(error, state)
}

pub(super) fn redact(mut error: ToolError, state: &CallState) -> ToolError {
    // It quotes only the caller's own text, where a redaction would confirm a guessed secret.
    if error.outcome() == Outcome::InvalidArguments {
        return error;
    }
    let redactor = state.redactor();
    // Each string is redacted by itself too, since JSON that it quotes is escaped twice in the whole.
    let redact_json = |json: &str| {
        let json = change_json(json, &mut |text| redactor.redact(text));
        redactor.redact(json)
    };
    error.0.verbatim = error.0.verbatim.take().and_then(|verbatim| {
        let json = serde_json::to_string(&verbatim).ok()?;
        serde_json::from_str(&redact_json(&json)).ok()
    });
    let own = &mut *error.0;
    own.code = redactor.redact(own.code.to_string()).into();
    own.message = redactor.redact(take(&mut own.message));
    own.hint = own.hint.take().map(|hint| redactor.redact(hint));
    own.details = own.details.take().map(|details| {
        let json = redact_json(&details.to_string());
        // It is no longer JSON if a secret was a number.
        serde_json::from_str(&json).unwrap_or(Value::String(json))
    });
    error
}

/// A model that is not told that a write may have happened would simply call again.
fn describe_failure(state: &CallState) -> String {
    let tool = state.call.function.name();
    if !state.may_have_written() {
        "The server failed.".to_owned()
    } else if state.status() == FunctionStatus::Succeeded {
        format!(
            "`{tool}` ran to its end, so do not call it again for the same purpose. The server could not send its result."
        )
    } else {
        format!(
            "`{tool}` started, and may have taken effect. {CHECK_BEFORE_RETRY} The server failed."
        )
    }
}

/// The JSON-RPC error that stands for a call's failure, or `None` if the client gets a tool's result
/// with `isError` instead.
pub fn rpc_error(error: &ToolError, call: &Invocation) -> Option<RpcError> {
    let client = &call.client;
    let message = || error.0.message.clone();
    match error.0.rpc {
        Some(RpcKind::Protocol { code }) => {
            let data = error.0.details.clone();
            return Some(RpcError::custom(code, message(), data, client.revision));
        }
        Some(RpcKind::RateLimited { retry_after }) => {
            let refusal = RpcError::rate_limited(message(), retry_after);
            return Some(refusal.with_data_field(ERROR_KEY, error.fields()));
        }
        None => {}
    }
    match &error.0.missing {
        Some(MissingRequirement::Scope(scope)) => {
            let is_anonymous = client.caller.is_anonymous();
            let name = call.function.name();
            return Some(RpcError::denied(name, Some(scope), is_anonymous));
        }
        Some(MissingRequirement::Capability(capability)) if client.revision.is_modern() => {
            let path = capability.name().rsplit('.');
            let required = path.fold(json!({}), |inner, name| json!({ name: inner }));
            return Some(RpcError::missing_capability(message(), required));
        }
        _ if call.function.primitive == Primitive::Tool => return None,
        _ => {}
    }
    let text = error.to_string();
    let own = match (error.outcome(), error.code(), &call.uri) {
        (_, "NOT_FOUND", Some(uri)) => RpcError::unknown_resource(text, uri, client.revision),
        (Outcome::InvalidArguments, ..) | (_, "NOT_FOUND" | "BAD_INPUT", _) => {
            RpcError::invalid_params(text)
        }
        _ => RpcError::internal(text),
    };
    Some(match error.0.verbatim.as_deref() {
        Some(VerbatimError::Rpc { code, data }) => own.with_upstream(*code, data.clone()),
        _ => own.with_data_field(ERROR_KEY, error.fields()),
    })
}
