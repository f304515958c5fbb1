use std::{
    borrow::Cow,
    fmt,
    sync::Arc,
    time::{Duration, SystemTime},
};

use crate::{
    api::{Caller, Domain, Outcome, Refusal, States},
    call::context::CallState,
    catalog::{Function, Spec},
    platform::now,
    wire::excerpt,
};

/// A call that has ended, or a request that was refused. See
/// [`Builder::observe`](crate::Builder::observe).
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
    subject: Subject,
    outcome: Outcome,
    error_code: Option<String>,
    elapsed: Duration,
    ended_at: SystemTime,
    states: Arc<States>,
}

#[derive(Clone)]
enum Subject {
    Called(Arc<Function>),
    /// With the name that was asked for.
    Refused(String),
}

/// What is known of a request that is turned away.
pub struct Refused<'a> {
    pub caller: &'a Caller,
    pub method: &'a str,
    pub name: &'a str,
}

impl Finished {
    pub(super) fn of_call(
        state: &CallState,
        outcome: Outcome,
        error_code: Option<String>,
        elapsed: Duration,
    ) -> Self {
        let call = &state.call;
        Self {
            caller: call.client.caller.clone(),
            method: call.method().into(),
            subject: Subject::Called(call.function.clone()),
            outcome,
            error_code,
            elapsed,
            ended_at: now(),
            states: state.registry.config.states.clone(),
        }
    }

    pub(super) fn of_refusal(request: Refused<'_>, why: Refusal, states: Arc<States>) -> Self {
        Self {
            caller: request.caller.clone(),
            method: excerpt(request.method).to_owned().into(),
            subject: Subject::Refused(excerpt(request.name).to_owned()),
            outcome: Outcome::Refused(why),
            error_code: None,
            elapsed: Duration::ZERO,
            ended_at: now(),
            states,
        }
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
        match &self.subject {
            Subject::Called(function) => function.name(),
            Subject::Refused(name) => name,
        }
    }

    /// What is known of the function, unless the request was refused before it became a call.
    pub fn spec(&self) -> Option<&Spec> {
        match &self.subject {
            Subject::Called(function) => Some(function),
            Subject::Refused(_) => None,
        }
    }

    /// How it ended.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// The code of the [`ToolError`](crate::ToolError) that it ended with.
    pub fn error_code(&self) -> Option<&str> {
        self.error_code.as_deref()
    }

    /// When it began.
    pub fn started_at(&self) -> SystemTime {
        self.ended_at - self.elapsed
    }

    /// How long it took.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// A domain's struct, such as the one that holds your database.
    ///
    /// # Panics
    ///
    /// If that domain is disabled or not served.
    #[track_caller]
    pub fn state<D: Domain>(&self) -> Arc<D> {
        self.states.get()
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
