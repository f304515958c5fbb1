//! A call's arguments before it runs: what extensions may change in them, the keys that are
//! dropped, and their repair and validation.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::{
    invocation::ClientContext,
    limits::{Limiter, Permit, QuotaKey},
};
use crate::{
    api::{Caller, ToolError},
    catalog::{Endpoint, Function, Primitive},
};

/// n8n adds this key to every call, and the others beside it.
const N8N_CALL_ID: &str = "toolCallId";
const N8N_KEYS: [&str; 5] = [N8N_CALL_ID, "sessionId", "action", "chatInput", "tool"];
const GEMINI_CLI_KEY: &str = "wait_for_previous";

/// The keys that clients add to a call on their own, so that the model cannot leave them out.
pub struct IgnoredArguments(pub Vec<String>);

impl IgnoredArguments {
    pub(super) fn remove(&self, function: &Function, arguments: &mut Value) {
        let Value::Object(arguments) = arguments else {
            return;
        };
        match function.primitive {
            Primitive::Tool => self.remove_added_keys(function, arguments),
            // A prompt's arguments come from a form, where an optional field that is left out
            // arrives empty.
            Primitive::Prompt => {
                arguments.retain(|name, value| value != "" || function.requires_argument(name));
            }
            Primitive::Resource | Primitive::Event | Primitive::Method => {}
        }
    }

    fn remove_added_keys(&self, tool: &Function, arguments: &mut Map<String, Value>) {
        let is_always_added =
            |key: &str| key == GEMINI_CLI_KEY || self.0.iter().any(|own| own == key);
        if !arguments
            .keys()
            .any(|key| key == N8N_CALL_ID || is_always_added(key))
        {
            return;
        }
        let is_from_n8n = arguments.contains_key(N8N_CALL_ID);
        arguments.retain(|key, _| {
            let is_added = is_always_added(key) || (is_from_n8n && N8N_KEYS.contains(&&**key));
            !is_added || tool.input.declares(key)
        });
    }
}

/// Validates the arguments, and repairs them if they are not valid as sent. Returns the permit for
/// the memory that repair took.
pub(super) fn check(
    function: &Function,
    arguments: &mut Value,
    limits: &Limiter,
    quota: QuotaKey,
) -> Result<Option<Box<Permit>>, ToolError> {
    if function.input.accepts(arguments) {
        retype(function, arguments);
        return Ok(None);
    }
    let memory = limits.admit_repair(arguments, quota).ok_or_else(|| {
        ToolError::invalid_arguments(
            "The arguments are not valid as sent, and are too large to repair (MCP_MAX_BUFFERED_BYTES). Send lists and objects as JSON, not inside strings.",
        )
    })?;
    (function.input.repair(arguments)).map_err(ToolError::invalid_arguments)?;
    retype(function, arguments);
    Ok(Some(Box::new(memory)))
}

/// Rewrites `3.0` as `3` where the schema wants an integer. JSON Schema takes both, but serde does not.
fn retype(function: &Function, arguments: &mut Value) {
    if has_whole_float(arguments) {
        function.input.retype(arguments);
    }
}

/// Whether it holds a number such as `3.0`, which may stand for an integer.
fn has_whole_float(value: &Value) -> bool {
    match value {
        Value::Number(number) => {
            number.is_f64() && number.as_f64().is_none_or(|n| n.fract() == 0.0)
        }
        Value::Array(items) => items.iter().any(has_whole_float),
        Value::Object(members) => members.values().any(has_whole_float),
        _ => false,
    }
}

/// A call of a tool that the caller may use. See [`Extension::on_call`](crate::Extension::on_call).
pub struct ToolCall<'a> {
    pub(crate) endpoint: &'a Endpoint,
    pub(crate) client: &'a ClientContext,
    pub(crate) limits: &'a Limiter,
    pub(crate) ignored: &'a IgnoredArguments,
    pub(crate) tool: &'a Arc<Function>,
    pub(crate) arguments: Value,
    /// What the request holds of the memory budget.
    pub(crate) memory: Option<Permit>,
}

impl<'a> ToolCall<'a> {
    /// The endpoint that was called.
    pub fn endpoint(&self) -> &'a Endpoint {
        self.endpoint
    }

    /// Who is calling.
    pub fn caller(&self) -> &'a Caller {
        &self.client.caller
    }

    /// The tool that is going to run.
    pub fn tool(&self) -> &'a Function {
        self.tool
    }

    /// Its arguments, as the client sent them. They are validated after the last hook.
    pub fn arguments(&mut self) -> &mut Value {
        &mut self.arguments
    }

    /// Repairs and validates the arguments now, and returns whether they fit the tool's schema.
    pub fn validate(&mut self) -> bool {
        self.ignored.remove(self.tool, &mut self.arguments);
        let quota = self.client.quota;
        let Ok(repaired) = check(self.tool, &mut self.arguments, self.limits, quota) else {
            return false;
        };
        let permits = [self.memory.take(), repaired.map(|permit| *permit)];
        self.memory = permits.into_iter().flatten().reduce(Permit::join);
        true
    }

    /// Runs another of the endpoint's tools instead. The caller needs the right to that one too.
    pub fn redirect(&mut self, tool: &'a Arc<Function>, arguments: Value) {
        self.tool = tool;
        self.arguments = arguments;
    }
}
