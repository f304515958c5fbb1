use std::{any::Any, borrow::Cow, error::Error, fmt, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    capabilities::Capability,
    outcome::{Outcome, Refusal},
};
use crate::platform::linkme::distributed_slice;

/// The key of an error's fields in a result's `_meta`, and in the `data` of a JSON-RPC error.
pub const ERROR_KEY: &str = "toolrack/error";

/// Why a tool failed.
///
/// One made with [`ToolError::new`] is *expected*: the model reads its code, message, hint and
/// details. Any other error passed up with `?` is *internal*: it is logged in full under an id,
/// and the client gets only that id. [`ToolError::unavailable`] is both logged and read.
///
/// ```
/// use toolrack::ToolError;
///
/// fn read_order(id: u32) -> Result<String, ToolError> {
///     if id == 0 {
///         return Err(ToolError::not_found("There is no order 0.").with_hint("Call list_orders."));
///     }
///     Ok(std::fs::read_to_string(format!("orders/{id}.txt"))?)
/// }
///
/// let expected = read_order(0).unwrap_err();
/// assert_eq!(expected.to_string(), "NOT_FOUND: There is no order 0.\nHint: Call list_orders.");
/// let internal = read_order(7).unwrap_err();
/// assert_eq!(internal.to_string(), "INTERNAL_ERROR: The server failed.");
/// ```
pub struct ToolError(pub(crate) Box<ErrorData>);

/// The fields of a [`ToolError`], which boxes them to keep a `Result` small.
pub struct ErrorData {
    pub outcome: Outcome,
    pub code: Cow<'static, str>,
    pub message: String,
    pub hint: Option<String>,
    pub details: Option<Value>,
    /// Whether the model reads the message alone, without the code, the hint and the details.
    pub shows_only_message: bool,
    pub rpc: Option<RpcKind>,
    pub verbatim: Option<Box<VerbatimError>>,
    pub missing: Option<MissingRequirement>,
    /// The cause of an internal or unavailable error. It is logged, and never sent.
    pub source: Option<anyhow::Error>,
}

/// Why an error is sent as a JSON-RPC error even from a tool, whose failure is otherwise a result.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RpcKind {
    Protocol { code: i32 },
    RateLimited { retry_after: Duration },
}

/// The parts of another server's error that text cannot hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum VerbatimError {
    Result {
        content: Vec<Value>,
        meta: Map<String, Value>,
    },
    Rpc {
        code: i32,
        data: Option<Value>,
    },
}

/// What a call failed for lack of. The framework acts on this and not on the error code, since a
/// tool may use any code.
#[derive(Clone)]
pub enum MissingRequirement {
    /// A value to inject.
    Value,
    Scope(String),
    Capability(Capability),
}

impl ToolError {
    /// An expected failure, with a code such as `SLOTS_FULL` and a message for the model.
    ///
    /// ```
    /// # use toolrack::{ToolError, serde_json::json};
    /// let error = ToolError::new("SOLD_OUT", "No teapots are left.").with_details(json!({ "cups": 4 }));
    /// assert_eq!(error.to_string(), "SOLD_OUT: No teapots are left.\nDetails: {\"cups\":4}");
    /// ```
    pub fn new(code: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self::with_outcome(Outcome::ExpectedError, code, message)
    }

    pub(crate) fn with_outcome(
        outcome: Outcome,
        code: impl Into<Cow<'static, str>>,
        message: impl Into<String>,
    ) -> Self {
        Self(Box::new(ErrorData {
            outcome,
            code: code.into(),
            message: message.into(),
            hint: None,
            details: None,
            shows_only_message: false,
            rpc: None,
            verbatim: None,
            missing: None,
            source: None,
        }))
    }

    pub(crate) fn with_missing(mut self, missing: MissingRequirement) -> Self {
        self.0.missing = Some(missing);
        self
    }

    pub(crate) fn invalid_arguments(problems: impl fmt::Display) -> Self {
        Self::with_outcome(
            Outcome::InvalidArguments,
            "INVALID_ARGUMENTS",
            problems.to_string(),
        )
    }

    pub(crate) fn missing_scope(scope: &str) -> Self {
        let message = format!("This call needs the scope `{scope}`.");
        Self::with_outcome(
            Outcome::Refused(Refusal::MissingScope),
            "INSUFFICIENT_SCOPE",
            message,
        )
        .with_missing(MissingRequirement::Scope(scope.to_owned()))
    }

    /// An expected failure with the code `NOT_FOUND`.
    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new("NOT_FOUND", message)
    }

    /// An expected failure with the code `BAD_INPUT`.
    pub fn bad_input(message: impl Into<String>) -> Self {
        Self::new("BAD_INPUT", message)
    }

    /// An expected failure with the code `FORBIDDEN`.
    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new("FORBIDDEN", message)
    }

    /// An expected failure with the code `ABSENT`: the call has no such thing to inject. A
    /// parameter of type `Option<&T>` becomes `None` for this error, and for no other.
    pub fn absent(message: impl Into<String>) -> Self {
        Self::new("ABSENT", message).with_missing(MissingRequirement::Value)
    }

    /// An expected failure that the client gets as a JSON-RPC error with this code, message and
    /// data. Many clients do not show such an error to the model, so use it only for clients that
    /// depend on one. Its [`code`](Self::code) is `PROTOCOL_ERROR`, and `data` is its
    /// [`details`](Self::details).
    ///
    /// ```
    /// # use toolrack::{ToolError, serde_json::json};
    /// let error = ToolError::protocol(-32602, "No such page.", Some(json!({ "page": 7 })));
    /// assert_eq!(error.rpc_code(), Some(-32602));
    /// ```
    pub fn protocol(code: i32, message: impl Into<String>, data: Option<Value>) -> Self {
        let mut error = Self::new("PROTOCOL_ERROR", message);
        error.0.details = data;
        error.0.rpc = Some(RpcKind::Protocol { code });
        error
    }

    /// Refuses a caller who has used up a quota, with the code `RATE_LIMITED`. The client gets 429,
    /// with `Retry-After` in whole seconds. That invites it to send the call again, so return this
    /// before the call has had any effect.
    pub fn rate_limited(message: impl Into<String>, retry_after: Duration) -> Self {
        let outcome = Outcome::Refused(Refusal::RateLimited);
        let mut error = Self::with_outcome(outcome, "RATE_LIMITED", message);
        error.0.rpc = Some(RpcKind::RateLimited { retry_after });
        error
    }

    /// A fault of the server, or of a service behind it, with the code `UNAVAILABLE`. The model
    /// reads `message`, and the log gets it too, with what [`with_source`](Self::with_source) adds.
    ///
    /// ```
    /// # use toolrack::ToolError;
    /// let cause = std::io::Error::other("connection refused by 10.0.0.7");
    /// let error = ToolError::unavailable("The warehouse is not answering.").with_source(cause);
    /// assert_eq!(error.to_string(), "UNAVAILABLE: The warehouse is not answering.");
    /// ```
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::with_outcome(Outcome::Unavailable, "UNAVAILABLE", message)
    }

    /// A fault of the server. `cause` is any error, or text. It goes to the log with its whole
    /// chain, and never to the client, even if it is an expected error.
    pub fn internal(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::caused_by(OpaqueError(cause.into()).into())
    }

    fn caused_by(cause: anyhow::Error) -> Self {
        let mut error = Self::with_outcome(
            Outcome::InternalError,
            "INTERNAL_ERROR",
            "The server failed.",
        );
        error.0.source = Some(cause);
        error
    }

    /// Gives an unavailable or internal error its cause, which is logged with its whole chain and
    /// never sent. An expected failure is not logged, so it keeps no source.
    #[must_use]
    pub fn with_source(mut self, source: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        let source = anyhow::Error::from_boxed(source.into());
        match (self.0.outcome, &self.0.source) {
            (Outcome::InternalError, Some(own)) => {
                return Self::internal(source.context(format!("{own:#}")));
            }
            (Outcome::Unavailable, _) => self.0.source = Some(source),
            _ => {}
        }
        self
    }

    /// Replaces the code that the model reads, such as `UNAVAILABLE` with an API's own.
    ///
    /// ```
    /// let error = toolrack::ToolError::unavailable("The warehouse is busy.").with_code("WAREHOUSE_BUSY");
    /// assert_eq!(error.code(), "WAREHOUSE_BUSY");
    /// ```
    #[must_use]
    pub fn with_code(mut self, code: impl Into<Cow<'static, str>>) -> Self {
        if !self.is_internal() {
            self.0.code = code.into();
        }
        self
    }

    /// Says what the model can do next.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        if !self.is_internal() {
            self.0.hint = Some(hint.into());
        }
        self
    }

    /// Adds data that helps the model to recover.
    #[must_use]
    pub fn with_details(mut self, details: impl Into<Value>) -> Self {
        if !self.is_internal() {
            self.0.details = Some(details.into());
        }
        self
    }

    /// Passes on the content blocks of another server's failed tool, such as images, as it wrote
    /// them. They follow the error's text. A task does not keep them.
    #[must_use]
    pub fn with_verbatim_content(self, blocks: Vec<Value>) -> Self {
        let meta = self.verbatim_meta().cloned().unwrap_or_default();
        self.with_verbatim(VerbatimError::Result {
            content: blocks,
            meta,
        })
    }

    /// Passes on the `_meta` of another server's failed tool, without MCP's own keys and
    /// `toolrack/error`. A task does not keep it.
    #[must_use]
    pub fn with_verbatim_meta(self, mut meta: Map<String, Value>) -> Self {
        meta.retain(|key, _| key != ERROR_KEY && !key.starts_with("io.modelcontextprotocol/"));
        let content = self.verbatim_content().to_vec();
        self.with_verbatim(VerbatimError::Result { content, meta })
    }

    /// Passes on the code and data of another server's JSON-RPC error, where the reply is such an
    /// error: from a prompt, a resource or a completer. A tool's failure is a result, so a tool
    /// gives them as [details](Self::with_details) instead.
    #[must_use]
    pub fn with_verbatim_rpc_error(self, code: i32, data: Option<Value>) -> Self {
        self.with_verbatim(VerbatimError::Rpc { code, data })
    }

    fn with_verbatim(mut self, verbatim: VerbatimError) -> Self {
        if !self.is_internal() {
            self.0.verbatim = Some(Box::new(verbatim));
        }
        self
    }

    /// The code; `INTERNAL_ERROR` for an internal error.
    ///
    /// ```
    /// # use toolrack::ToolError;
    /// assert_eq!(ToolError::not_found("No such order.").code(), "NOT_FOUND");
    /// assert_eq!(ToolError::internal("the disk is full").code(), "INTERNAL_ERROR");
    /// ```
    pub fn code(&self) -> &str {
        &self.0.code
    }

    /// The message for the model. An internal error has none.
    ///
    /// ```
    /// # use toolrack::ToolError;
    /// assert_eq!(ToolError::not_found("No such order.").message(), Some("No such order."));
    /// assert_eq!(ToolError::internal("the disk is full").message(), None);
    /// ```
    pub fn message(&self) -> Option<&str> {
        (!self.is_internal()).then_some(&self.0.message)
    }

    /// What the model can do next.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The data from [`with_details`](Self::with_details) or [`protocol`](Self::protocol).
    pub fn details(&self) -> Option<&Value> {
        self.0.details.as_ref()
    }

    /// The JSON-RPC code of a [`protocol`](Self::protocol) error, or 429 if it is
    /// [`rate_limited`](Self::rate_limited).
    pub fn rpc_code(&self) -> Option<i32> {
        self.0.rpc.map(|kind| match kind {
            RpcKind::Protocol { code } => code,
            RpcKind::RateLimited { .. } => 429,
        })
    }

    /// How long a [`rate_limited`](Self::rate_limited) caller should wait.
    pub fn retry_after(&self) -> Option<Duration> {
        match self.0.rpc? {
            RpcKind::RateLimited { retry_after } => Some(retry_after),
            RpcKind::Protocol { .. } => None,
        }
    }

    /// What a client's program reads instead of the text.
    pub(crate) fn fields(&self) -> Value {
        let mut fields = json!({ "code": self.0.code, "message": self.0.message });
        if let Some(hint) = self.hint() {
            fields["hint"] = hint.into();
        }
        if let Some(details) = self.details() {
            fields["details"] = details.clone();
        }
        fields
    }

    /// What observers are told of a call that ends with this error.
    pub fn outcome(&self) -> Outcome {
        self.0.outcome
    }

    /// The blocks that [`with_verbatim_content`](Self::with_verbatim_content) has added.
    pub fn verbatim_content(&self) -> &[Value] {
        match self.0.verbatim.as_deref() {
            Some(VerbatimError::Result { content, .. }) => content,
            _ => &[],
        }
    }

    pub(crate) fn verbatim_meta(&self) -> Option<&Map<String, Value>> {
        match self.0.verbatim.as_deref() {
            Some(VerbatimError::Result { meta, .. }) => Some(meta),
            _ => None,
        }
    }

    /// Makes `text` the message, and all that the model reads: it gets no code, hint or details. A
    /// program can still read those.
    ///
    /// ```
    /// let error = toolrack::ToolError::not_found("").with_text("No such page");
    /// assert_eq!((error.to_string().as_str(), error.code()), ("No such page", "NOT_FOUND"));
    /// ```
    #[must_use]
    pub fn with_text(mut self, text: impl Into<String>) -> Self {
        if !self.is_internal() {
            self.0.message = text.into();
            self.0.shows_only_message = true;
        }
        self
    }

    pub(crate) fn is_absent(&self) -> bool {
        matches!(self.0.missing, Some(MissingRequirement::Value))
    }

    fn is_internal(&self) -> bool {
        matches!(self.0.outcome, Outcome::InternalError | Outcome::Panic)
    }

    /// A copy without the source, which cannot be cloned.
    pub(crate) fn duplicate(&self) -> Self {
        let own = &self.0;
        Self(Box::new(ErrorData {
            outcome: own.outcome,
            code: own.code.clone(),
            message: own.message.clone(),
            hint: own.hint.clone(),
            details: own.details.clone(),
            shows_only_message: own.shows_only_message,
            rpc: own.rpc,
            verbatim: own.verbatim.clone(),
            missing: own.missing.clone(),
            source: None,
        }))
    }

    /// Finds out whether an error that `?` has passed up is expected. Only the outermost error
    /// decides, since whoever wrapped its sources has chosen not to show them.
    fn classify(error: anyhow::Error) -> Self {
        let known = match outermost::<WrappedToolError>(&error) {
            Some(WrappedToolError(inner)) => Some(inner.duplicate()),
            None => EXPECTED_ERRORS.iter().find_map(|classify| classify(&error)),
        };
        let Some(mut known) = known.filter(|known| !known.is_internal()) else {
            return Self::caused_by(error);
        };
        if known.0.outcome == Outcome::Unavailable {
            known.0.source.get_or_insert(error);
        }
        known
    }
}

/// The outermost error, ignoring any `context` around it, if it is an `E`.
pub fn outermost<E: Error + Send + Sync + 'static>(error: &anyhow::Error) -> Option<&E> {
    let boxed = || {
        error
            .downcast_ref::<Box<dyn Error + Send + Sync>>()?
            .downcast_ref()
    };
    error.downcast_ref().or_else(boxed)
}

/// The error and its sources. `anyhow`'s own chain hides the type of a boxed error.
pub fn causes(error: &anyhow::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    let boxed = error.downcast_ref::<Box<dyn Error + Send + Sync>>();
    let boxed = boxed.map(|boxed| &**boxed as &(dyn Error + 'static));
    boxed.into_iter().chain(error.chain())
}

/// An error type that knows which of its cases the model should read.
///
/// Derive it: the derive also registers the type, so `?` keeps those cases expected, even through
/// `anyhow`.
pub trait ExpectedError: Error + 'static {
    /// The expected failure that this case stands for, or `None` if it is internal.
    fn expected(&self) -> Option<ToolError>;
}

/// One classifier for each type that derives [`ExpectedError`].
#[distributed_slice]
pub static EXPECTED_ERRORS: [fn(&anyhow::Error) -> Option<ToolError>];

impl<E: Into<Box<dyn Error + Send + Sync>> + 'static> From<E> for ToolError {
    fn from(error: E) -> Self {
        // An `anyhow::Error` is used as it is, because boxing it would hide the type of the error
        // inside.
        let mut error = Some(error);
        if let Some(anyhow) = (&mut error as &mut dyn Any).downcast_mut::<Option<anyhow::Error>>() {
            return Self::classify(anyhow.take().expect("just filled"));
        }
        Self::classify(anyhow::Error::from_boxed(
            error.expect("just filled").into(),
        ))
    }
}

/// A [`ToolError`] inside an `anyhow::Error`, from which `classify` takes it out again.
#[derive(Debug)]
struct WrappedToolError(ToolError);

impl Error for WrappedToolError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.0.0.source.as_ref()?.as_ref())
    }
}

impl fmt::Display for WrappedToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}

/// Reads like the error inside but hides its type, so that it stays internal through `anyhow`.
#[derive(Debug)]
struct OpaqueError(Box<dyn Error + Send + Sync>);

impl Error for OpaqueError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source()
    }
}

impl fmt::Display for OpaqueError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // With `{:#}`, some errors would print their sources a second time.
        write!(f, "{}", self.0)
    }
}

impl From<ToolError> for anyhow::Error {
    fn from(mut error: ToolError) -> Self {
        let is_internal = error.is_internal();
        let cause = error.0.source.take_if(|_| is_internal);
        cause.unwrap_or_else(|| Self::new(WrappedToolError(error)))
    }
}

/// Shows what the client would read, so it is safe to put in a result.
impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.shows_only_message {
            return f.write_str(&self.0.message);
        }
        write!(f, "{}: {}", self.0.code, self.0.message)?;
        if let Some(hint) = &self.0.hint {
            write!(f, "\nHint: {hint}")?;
        }
        if let Some(details) = &self.0.details {
            write!(f, "\nDetails: {details}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.source {
            Some(cause) if self.is_internal() => write!(f, "INTERNAL_ERROR: {cause:#}"),
            Some(source) => write!(f, "{self}\nSource: {source:#}"),
            None => write!(f, "{self}"),
        }
    }
}
