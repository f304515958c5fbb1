//! What a [`Ctx`](super::Ctx) needs from the code that runs its call, and the questions that it can
//! ask.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cache::FromCallCache;
use crate::{
    api::{
        SchemaFn,
        caller::Caller,
        capabilities::{Capability, InputCapabilities},
        content::Message,
        error::ToolError,
        mount::Mount,
        notifier::Notifier,
        secret::Secret,
        states::DomainStates,
    },
    platform::Instant,
};

/// A callback that reads the client's answer, or says why it does not fit its type.
pub type AcceptAnswer<'a> = &'a mut dyn FnMut(Value) -> Result<(), String>;

/// The running call behind a `Ctx`. The pipeline implements it, and so does `TestCtx`.
pub trait CallContext: std::any::Any + Send + Sync {
    fn caller(&self) -> &Caller;
    fn http(&self) -> Option<&http::request::Parts>;
    fn states(&self) -> &DomainStates;
    fn mount(&self) -> Option<&Arc<Mount>> {
        None
    }
    /// The values that extensions share with every call.
    fn shared(&self) -> Option<&http::Extensions> {
        None
    }
    fn cache(&self) -> &FromCallCache;
    /// Returns a guard that keeps the call's permits. The call counts against the limits until the
    /// guard is dropped, even after it has ended.
    fn share_permits(&self) -> Box<dyn Send>;
    fn notifier(&self) -> Notifier;
    fn started(&self) -> Instant;
    fn deadline(&self) -> Instant;
    fn filled_in(&self, argument: &str) -> Option<&str>;
    fn resource_uri(&self) -> Option<&str> {
        None
    }
    fn is_subscription(&self) -> bool {
        false
    }
    fn endpoint_domain(&self) -> Option<&str> {
        None
    }
    fn log_level(&self) -> Option<LogLevel> {
        None
    }
    fn progress(&self, done: usize, total: Option<usize>, message: &str);
    fn log(&self, level: LogLevel, data: Value);
    /// Keeps a secret out of this call's error.
    fn redact(&self, _secret: Secret) {}
    fn is_over(&self) -> bool;
    fn ended(&self) -> BoxFuture<'_, ()>;
    fn capabilities(&self) -> InputCapabilities;
    /// Passes the client's answer to `accept`, if there is one. Otherwise, or if `accept` refuses
    /// it, the question ends this round.
    fn answer(&self, key: Option<&str>, question: InputRequest, accept: AcceptAnswer<'_>);
    /// The value of the `once` step with this key, if an earlier round has finished it.
    fn recall(&self, key: &str) -> Result<Option<Value>, ToolError>;
    /// Records the value of a finished `once` step.
    fn remember(&self, key: &str, value: Value);
    /// Marks the time in which `FromCall` parameters are being built, before the function itself
    /// has started.
    fn set_injecting(&self, _is_injecting: bool) {}
    /// Waits until the finished steps are in the store, if the call is a task that resumes.
    fn persist(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
    /// Reports that a `once` step has started or stopped. A round does not end while one is
    /// running.
    fn step(&self, running: bool);
}

/// A question to the client.
pub enum InputRequest {
    Form {
        message: String,
        schema: SchemaFn,
    },
    Url {
        message: String,
        url: String,
    },
    Sample(SamplingRequest),
    Roots,
    /// Its `method` and `params`, as another server wrote them.
    Verbatim(Value),
}

impl InputRequest {
    pub fn capability(&self) -> Capability {
        match self {
            Self::Form { .. } => Capability::Form,
            Self::Url { .. } => Capability::Url,
            Self::Sample(_) => Capability::Sampling,
            Self::Roots => Capability::Roots,
            Self::Verbatim(request) => match request["method"].as_str() {
                Some("sampling/createMessage") => Capability::Sampling,
                Some("roots/list") => Capability::Roots,
                _ if request["params"]["mode"] == "url" => Capability::Url,
                _ => Capability::Form,
            },
        }
    }
}

/// A request to the client's model.
pub struct SamplingRequest {
    pub messages: Vec<Message>,
    pub system: Option<String>,
    pub max_tokens: u32,
}

/// How much a log message matters, from least to most, as in syslog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names are syslog's")]
pub enum LogLevel {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}
