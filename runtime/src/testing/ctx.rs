//! A context with no server behind it.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::BoxFuture;
use http::request::Parts;
use serde_json::Value;
use toolrack_core::{
    Caller, Ctx, Domain, LogLevel, Notifier, ToolError,
    internal::{
        AcceptAnswer, CallContext, DomainStates, FromCallCache, InputCapabilities, InputRequest,
        PendingInput,
    },
    platform::{Instant, sleep_until},
    util::lock,
};

use super::request::{parts_mut, set_header};
use crate::transport::memory::respond;

/// Builds a [`Ctx`], to call a function or a [`FromCall`](crate::FromCall) type directly.
///
/// ```
/// use toolrack::{Caller, testing::TestCtx};
///
/// # #[tokio::main]
/// # async fn main() {
/// let ctx = TestCtx::new().as_caller(Caller::user("ada")).answering([true]).build();
/// assert_eq!(ctx.caller().id(), Some("user:ada"));
/// assert!(ctx.confirm("Go ahead?").await);
/// # }
/// ```
///
/// Its progress and log messages go nowhere; a [`TestClient`](super::TestClient) records them.
#[derive(Clone)]
#[must_use]
pub struct TestCtx {
    caller: Caller,
    request: Option<Arc<Parts>>,
    states: DomainStates,
    answers: Vec<Value>,
    timeout: Duration,
}

impl Default for TestCtx {
    fn default() -> Self {
        Self::new()
    }
}

impl TestCtx {
    /// A call of the local user, who cannot be asked anything, with 60 seconds to run.
    pub fn new() -> Self {
        Self {
            caller: Caller::local(),
            request: None,
            states: DomainStates::default(),
            answers: Vec::new(),
            timeout: Duration::from_secs(60),
        }
    }

    /// Says who is calling.
    pub fn as_caller(mut self, caller: Caller) -> Self {
        self.caller = caller;
        self
    }

    /// Sets one of its [headers](Ctx::headers).
    ///
    /// # Panics
    ///
    /// If HTTP does not allow the name or the value.
    #[track_caller]
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        set_header(&mut self.request, name, value);
        self
    }

    /// Gives it an [extension](Ctx::extension).
    pub fn with_extension<T: Clone + Send + Sync + 'static>(mut self, value: T) -> Self {
        parts_mut(&mut self.request).extensions.insert(value);
        self
    }

    /// Gives it a domain's struct, for [`Ctx::state`].
    pub fn with_state<D: Domain>(mut self, state: D) -> Self {
        self.states.insert(state);
        self
    }

    /// Puts its [deadline](Ctx::deadline) this long after [`build`](Self::build).
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Answers its questions in order, as [`TestClient::answering`](super::TestClient::answering)
    /// does. A question panics if no answer is left, or if the answer does not fit.
    pub fn answering(mut self, answers: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        self.answers = answers.into_iter().map(Into::into).collect();
        self
    }

    /// The context of one call.
    pub fn build(self) -> Ctx {
        Ctx::new(Arc::new(TestCallContext {
            answers: Mutex::new(self.answers.iter().cloned().collect()),
            started: Instant::now(),
            cache: FromCallCache::default(),
            options: self,
        }))
    }
}

/// The call behind the context that a [`TestCtx`] builds.
struct TestCallContext {
    options: TestCtx,
    /// The answers that have not been used yet.
    answers: Mutex<VecDeque<Value>>,
    started: Instant,
    cache: FromCallCache,
}

impl CallContext for TestCallContext {
    fn caller(&self) -> &Caller {
        &self.options.caller
    }

    fn http(&self) -> Option<&Parts> {
        self.options.request.as_deref()
    }

    fn states(&self) -> &DomainStates {
        &self.options.states
    }

    fn cache(&self) -> &FromCallCache {
        &self.cache
    }

    fn share_permits(&self) -> Box<dyn Send> {
        Box::new(())
    }

    fn notifier(&self) -> Notifier {
        Notifier::default()
    }

    fn started(&self) -> Instant {
        self.started
    }

    fn deadline(&self) -> Instant {
        self.started + self.options.timeout
    }

    fn filled_in(&self, _: &str) -> Option<&str> {
        None
    }

    fn progress(&self, _: usize, _: Option<usize>, _: &str) {}

    fn log(&self, _: LogLevel, _: Value) {}

    fn is_over(&self) -> bool {
        Instant::now() >= self.deadline()
    }

    fn ended(&self) -> BoxFuture<'_, ()> {
        Box::pin(sleep_until(self.deadline()))
    }

    fn capabilities(&self) -> InputCapabilities {
        let can_answer = !self.options.answers.is_empty();
        InputCapabilities {
            forms: can_answer,
            pages: can_answer,
            sampling: can_answer,
            roots: can_answer,
        }
    }

    fn answer(&self, _: Option<&str>, question: InputRequest, accept: AcceptAnswer<'_>) {
        let pending = PendingInput::new(&question).unwrap_or_else(|error| panic!("{error:?}"));
        let asked = &pending.request["params"];
        let Some(answer) = lock(&self.answers).pop_front() else {
            panic!("No answer is left for the question {asked}");
        };
        let response = respond(&pending.request, &answer);
        if let Err(why) = pending.read(&response).and_then(accept) {
            panic!("The answer {answer} does not fit the question {asked}. {why}");
        }
    }

    /// There is only one round, so every step runs.
    fn recall(&self, _: &str) -> Result<Option<Value>, ToolError> {
        Ok(None)
    }

    fn remember(&self, _: &str, _: Value) {}

    fn step(&self, _: bool) {}
}
