//! What a [`Ctx`](super::Ctx) needs from whoever runs its call.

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
        notifier::Notifier,
        states::DomainStates,
    },
    platform::Instant,
};

/// Takes an answer, or says why it does not fit its type.
pub type AcceptAnswer<'a> = &'a mut dyn FnMut(Value) -> Result<(), String>;

pub trait CallContext: std::any::Any + Send + Sync {
    fn caller(&self) -> &Caller;
    fn http(&self) -> Option<&http::request::Parts>;
    fn states(&self) -> &DomainStates;
    fn cache(&self) -> &FromCallCache;
    /// The call counts as running until this is dropped, even after it has ended.
    fn share_permits(&self) -> Box<dyn Send>;
    fn notifier(&self) -> Notifier;
    fn started(&self) -> Instant;
    fn deadline(&self) -> Instant;
    fn filled_in(&self, argument: &str) -> Option<&str>;
    fn resource_uri(&self) -> Option<&str> {
        None
    }
    fn endpoint_domain(&self) -> Option<&str> {
        None
    }
    fn progress(&self, done: usize, total: Option<usize>, message: &str);
    fn log(&self, level: LogLevel, data: Value);
    fn is_over(&self) -> bool;
    fn ended(&self) -> BoxFuture<'_, ()>;
    fn capabilities(&self) -> InputCapabilities;
    /// The client's answer, if it has given one that `accept` takes. Otherwise the question ends
    /// this round.
    fn answer(&self, key: Option<&str>, question: InputRequest, accept: AcceptAnswer<'_>);
    fn recall(&self, key: &str) -> Result<Option<Value>, ToolError>;
    fn remember(&self, key: &str, value: Value);
    /// Says whether parameters are being built. The function has not started until they are.
    fn set_injecting(&self, _is_injecting: bool) {}
    /// Waits until what it remembers would outlive this process, if the call is a task that resumes.
    fn persist(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
    /// Counts a running `once` step in or out: a round does not end in the middle of one.
    fn step(&self, running: bool);
}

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
