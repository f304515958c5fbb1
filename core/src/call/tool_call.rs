//! A `tools/call` as extensions see it, before it is admitted.

use std::sync::Arc;

use serde_json::Value;

use super::{
    access,
    arguments::{self, IgnoredArguments},
    invocation::ClientContext,
    limits::{Limiter, Permit},
};
use crate::{
    api::Caller,
    catalog::{Endpoint, Function, Primitive},
};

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
        let Ok(repaired) = arguments::check(
            self.tool,
            &mut self.arguments,
            self.limits,
            self.client.quota,
        ) else {
            return false;
        };
        let permits = self
            .memory
            .take()
            .into_iter()
            .chain(repaired.map(|permit| *permit));
        self.memory = permits.reduce(Permit::join);
        true
    }

    /// Runs another of the endpoint's tools instead. The caller needs the right to that one too.
    pub fn redirect(&mut self, tool: &'a Arc<Function>, arguments: Value) {
        self.tool = tool;
        self.arguments = arguments;
    }
}

impl Endpoint {
    /// Says that there is no such tool, and suggests the nearest one that the caller may use.
    pub fn unknown_tool(&self, name: &str, caller: &Caller) -> String {
        access::unknown(self, Primitive::Tool, name, caller)
    }
}
