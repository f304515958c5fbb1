use std::{
    borrow::Cow,
    fmt,
    sync::Arc,
    time::{Duration, SystemTime},
};

use tracing::Span;

use super::span::CallSpan;
use crate::{
    api::{
        Caller, Domain, DomainStates, Outcome, Output, Refusal,
        output::{CallResult, Payload},
    },
    call::{context::CallState, invocation::ClientContext, report::rpc_error},
    catalog::{Function, Spec},
    platform::now,
    util::excerpt,
    wire::RpcError,
};

/// A call that has ended, or a request that was refused. See
/// `Builder::observe`.
///
/// ```
/// async fn report_faults(call: toolrack::Finished) {
///     if call.outcome().is_fault() {
///         eprintln!("{} gave {:?} after {:?}", call.name(), call.error_code(), call.elapsed());
///     }
/// }
///
/// let builder = toolrack::Server::builder().observe(report_faults);
/// ```
#[derive(Clone)]
pub struct Finished {
    caller: Caller,
    method: Cow<'static, str>,
    function: Option<Arc<Function>>,
    /// The name that a refused request has asked for.
    refused_name: String,
    outcome: Outcome,
    error_code: Option<String>,
    refusal_reason: Option<String>,
    client_name: Option<Arc<str>>,
    trace_id: Option<String>,
    elapsed: Duration,
    ended_at: SystemTime,
    states: Arc<DomainStates>,
    /// The call's span, with the JSON-RPC error that its client gets, while spans are recorded.
    pub(super) span: Option<(Span, Option<i32>)>,
}

impl Finished {
    /// Without a result, the call was cancelled.
    pub(in crate::call) fn of_call(
        state: &CallState,
        span: &CallSpan,
        result: Option<&CallResult>,
    ) -> Self {
        let call = &state.call;
        let error = result.and_then(|result| result.as_ref().err());
        let outcome = match result {
            Some(Ok(Output(Payload::InputRequired(_)))) => Outcome::InputRequired,
            Some(Ok(_)) => Outcome::Success,
            Some(Err(error)) => error.outcome(),
            None => Outcome::Cancelled,
        };
        let rpc_error = || rpc_error(error?, call);
        let refusal = matches!(outcome, Outcome::Refused(_))
            .then(rpc_error)
            .flatten();
        Self {
            caller: call.client.caller.clone(),
            method: call.method().into(),
            function: Some(call.function.clone()),
            refused_name: String::new(),
            outcome,
            error_code: error.map(|error| error.code().to_owned()),
            refusal_reason: refusal.map(|error| error.message),
            client_name: call.client.name.clone(),
            trace_id: span.trace_id.clone(),
            elapsed: state.started.elapsed(),
            ended_at: now(),
            states: state.registry.config.states.clone(),
            span: (!span.span.is_disabled())
                .then(|| (span.span.clone(), rpc_error().map(|error| error.code))),
        }
    }

    /// Returns `None` if `error` is neither a refusal nor a panic.
    pub(super) fn of_refusal(
        client: &ClientContext,
        method: &str,
        name: &str,
        error: &RpcError,
        states: &Arc<DomainStates>,
    ) -> Option<Self> {
        let outcome = match error.refusal {
            Some(why) => Outcome::Refused(why),
            None if error.is_panic => Outcome::Panic,
            None => return None,
        };
        Some(Self {
            caller: client.caller.clone(),
            method: excerpt(method).to_owned().into(),
            function: None,
            refused_name: excerpt(name).to_owned(),
            outcome,
            error_code: None,
            // A parser's message may quote an argument.
            refusal_reason: matches!(outcome, Outcome::Refused(why) if why != Refusal::Malformed)
                .then(|| error.message.clone()),
            client_name: client.name.clone(),
            trace_id: client.trace_id(),
            elapsed: Duration::ZERO,
            ended_at: now(),
            states: states.clone(),
            span: None,
        })
    }

    /// Who called. Someone whose credentials were refused is anonymous.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// The MCP method, such as `tools/call`. It is empty if the request was refused unread.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// The function's name. For a refusal it is the start of the name or URI that the client sent,
    /// which can be any text, or empty if the request was refused unread.
    pub fn name(&self) -> &str {
        self.spec().map_or(&self.refused_name, Spec::name)
    }

    /// What is known of the function, unless the request was refused before it became a call.
    pub fn spec(&self) -> Option<&Spec> {
        self.function().map(|function| &**function)
    }

    /// The function itself, which holds an extension's [data](Function::data) about it.
    pub fn function(&self) -> Option<&Function> {
        self.function.as_deref()
    }

    /// How it ended.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// The code of the [`ToolError`](crate::ToolError) that it ended with.
    pub fn error_code(&self) -> Option<&str> {
        self.error_code.as_deref()
    }

    /// Why it was refused, in the words that the client got. A malformed request has none, since
    /// those words may quote its arguments.
    pub fn refusal_reason(&self) -> Option<&str> {
        self.refusal_reason.as_deref()
    }

    /// The name that the client's program gives itself, such as `claude-code`, cut to 64 bytes. It
    /// can be any text, and proves nothing.
    pub fn client_name(&self) -> Option<&str> {
        self.client_name.as_deref()
    }

    /// The id of its trace, as 32 hexadecimal digits: that of the exported span, or else the one in
    /// the client's `traceparent`.
    pub fn trace_id(&self) -> Option<&str> {
        self.trace_id.as_deref()
    }

    /// When it began.
    pub fn started_at(&self) -> SystemTime {
        self.ended_at - self.elapsed
    }

    /// How long it took.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// A domain's struct, such as the one that holds your database. After a call of a mount of
    /// `D`, it is the mount's.
    ///
    /// # Panics
    ///
    /// If that domain is disabled or not served.
    #[track_caller]
    pub fn state<D: Domain>(&self) -> Arc<D> {
        let mount = self.function.as_ref().and_then(|it| it.mount.as_ref());
        match mount.and_then(|mount| mount.state()) {
            Some(state) => state,
            None => self.states.get(),
        }
    }
}

impl fmt::Debug for Finished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Finished")
            .field("caller", &self.caller.id())
            .field("tenant", &self.caller.tenant())
            .field("method", &self.method)
            .field("name", &self.name())
            .field("outcome", &self.outcome)
            .finish_non_exhaustive()
    }
}
