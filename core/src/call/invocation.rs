//! One call, as the connection hands it to the pipeline.

use std::sync::Arc;

use http::request::Parts;
use serde_json::{Map, Value};

use super::{limits::QuotaKey, outbox::Outbox};
use crate::{
    api::{Caller, LogLevel, ctx::Capabilities},
    catalog::{Function, Handler, Primitive},
    wire::Revision,
};

#[derive(Clone)]
pub struct Invocation {
    pub function: Arc<Function>,
    pub operation: Operation,
    pub arguments: Value,
    /// What `resources/read` asked for.
    pub uri: Option<String>,
    pub client: ClientContext,
}

/// The rare inputs are boxed, because a call is moved several times.
#[derive(Clone)]
pub enum Operation {
    Run,
    /// Offers values for one argument, given the text typed so far.
    Complete(Arc<dyn Handler>, Box<Value>),
    /// Lists a template's resources, from a cursor.
    List(Arc<dyn Handler>, Box<Value>),
}

/// Who is calling, and what they asked to be told.
#[derive(Clone)]
pub struct ClientContext {
    pub caller: Caller,
    pub quota: QuotaKey,
    pub http: Option<Arc<Parts>>,
    pub capabilities: Capabilities,
    pub delivery: TaskDelivery,
    pub outbox: Arc<Outbox>,
    pub log_level: Option<LogLevel>,
    /// The W3C `traceparent` and `tracestate` from the request's `_meta`.
    pub trace: Option<(String, String)>,
    /// `None` while no span is recorded, and for a task that runs without a request.
    pub request: Option<Box<TracedRequest>>,
}

/// What only a span needs to know of a request.
#[derive(Clone)]
pub struct TracedRequest {
    pub id: Option<String>,
    pub revision: Revision,
}

/// How a client collects the result of a task tool.
#[derive(Clone, Copy, PartialEq)]
pub enum TaskDelivery {
    /// With the tasks extension.
    Task,
    /// In the reply if it is ready soon, and otherwise from `get_task_result`.
    Handle,
    /// In the reply, however long that takes.
    Wait,
}

/// What a client sends to go on with a call that has asked questions.
pub struct Resumption {
    pub state: Option<String>,
    pub responses: Map<String, Value>,
}

impl Invocation {
    pub fn delivery(&self) -> TaskDelivery {
        match self.function.is_task() {
            true => self.client.delivery,
            false => TaskDelivery::Wait,
        }
    }

    pub fn method(&self) -> &'static str {
        match (&self.operation, self.function.primitive) {
            (Operation::Complete(..), _) => "completion/complete",
            (Operation::List(..), _) => "resources/list",
            (Operation::Run, Primitive::Tool) => "tools/call",
            (Operation::Run, Primitive::Prompt) => "prompts/get",
            (Operation::Run, Primitive::Resource) => "resources/read",
        }
    }
}
