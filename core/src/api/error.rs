use std::{any::Any, borrow::Cow, error::Error, fmt};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::platform::linkme::distributed_slice;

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
pub struct ToolError(pub(crate) Box<Failure>);

#[derive(Debug)]
pub enum Failure {
    Expected(Expected),
    /// A fault of the server, with words that the model may read.
    Unavailable {
        shown: Expected,
        source: Option<anyhow::Error>,
    },
    Internal(anyhow::Error),
}

#[derive(Clone, Debug)]
pub struct Expected {
    pub kind: ErrorKind,
    pub code: Cow<'static, str>,
    pub message: String,
    pub hint: Option<String>,
    pub details: Option<Value>,
    pub verbatim: Option<Box<Verbatim>>,
}

/// The parts of another server's error that text cannot hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Verbatim {
    Content(Vec<Value>),
    Rpc { code: i32, data: Option<Value> },
}

/// Where an expected failure comes from. A tool may use any code, so the code cannot tell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Tool,
    InvalidArguments,
    Disabled,
    Timeout,
    Absent,
    MissingScope(String),
}

impl Expected {
    fn new(kind: ErrorKind, code: Cow<'static, str>, message: String) -> Self {
        Self {
            kind,
            code,
            message,
            hint: None,
            details: None,
            verbatim: None,
        }
    }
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
        Self::of_kind(ErrorKind::Tool, code, message)
    }

    pub(crate) fn of_kind(
        kind: ErrorKind,
        code: impl Into<Cow<'static, str>>,
        message: impl Into<String>,
    ) -> Self {
        let expected = Expected::new(kind, code.into(), message.into());
        Self(Box::new(Failure::Expected(expected)))
    }

    pub(crate) fn invalid_arguments(problems: impl fmt::Display) -> Self {
        Self::of_kind(
            ErrorKind::InvalidArguments,
            "INVALID_ARGUMENTS",
            problems.to_string(),
        )
    }

    pub(crate) fn missing_scope(scope: &str) -> Self {
        let message = format!("This call needs the scope `{scope}`.");
        Self::of_kind(
            ErrorKind::MissingScope(scope.to_owned()),
            "INSUFFICIENT_SCOPE",
            message,
        )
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
        Self::of_kind(ErrorKind::Absent, "ABSENT", message)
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
        let shown = Expected::new(ErrorKind::Tool, "UNAVAILABLE".into(), message.into());
        Self(Box::new(Failure::Unavailable {
            shown,
            source: None,
        }))
    }

    /// A fault of the server. `cause` is any error, or text. It goes to the log with its whole
    /// chain, and never to the client, even if it is an expected error.
    pub fn internal(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(Box::new(Failure::Internal(Sealed(cause.into()).into())))
    }

    /// Gives an unavailable or internal error its cause, which is logged with its whole chain and
    /// never sent. An expected failure is not logged, so it keeps no source.
    #[must_use]
    pub fn with_source(mut self, source: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        let source = source.into();
        match &mut *self.0 {
            Failure::Expected(_) => {}
            Failure::Unavailable { source: own, .. } => {
                *own = Some(anyhow::Error::from_boxed(source))
            }
            Failure::Internal(own) => {
                let caused = anyhow::Error::from_boxed(source).context(format!("{own:#}"));
                return Self::internal(caused);
            }
        }
        self
    }

    /// Replaces the code that the model reads, such as `UNAVAILABLE` with an API's own.
    ///
    /// ```
    /// let error = toolrack::ToolError::unavailable("The warehouse is busy.").with_code("RATE_LIMITED");
    /// assert_eq!(error.code(), "RATE_LIMITED");
    /// ```
    #[must_use]
    pub fn with_code(mut self, code: impl Into<Cow<'static, str>>) -> Self {
        if let Failure::Expected(shown) | Failure::Unavailable { shown, .. } = &mut *self.0 {
            shown.code = code.into();
        }
        self
    }

    /// Says what the model can do next.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        if let Failure::Expected(shown) | Failure::Unavailable { shown, .. } = &mut *self.0 {
            shown.hint = Some(hint.into());
        }
        self
    }

    /// Adds data that helps the model to recover.
    #[must_use]
    pub fn with_details(mut self, details: impl Into<Value>) -> Self {
        if let Failure::Expected(shown) | Failure::Unavailable { shown, .. } = &mut *self.0 {
            shown.details = Some(details.into());
        }
        self
    }

    /// Passes on the content blocks of another server's failed tool, such as images, as it wrote
    /// them. They follow the error's text. A task does not keep them.
    #[must_use]
    pub fn with_verbatim_content(self, blocks: Vec<Value>) -> Self {
        self.with_verbatim(Verbatim::Content(blocks))
    }

    /// Passes on the code and data of another server's JSON-RPC error, where the reply is such an
    /// error: from a prompt, a resource or a completer. A tool's failure is a result, so a tool
    /// gives them as [details](Self::with_details) instead.
    #[must_use]
    pub fn with_verbatim_rpc_error(self, code: i32, data: Option<Value>) -> Self {
        self.with_verbatim(Verbatim::Rpc { code, data })
    }

    fn with_verbatim(mut self, verbatim: Verbatim) -> Self {
        if let Failure::Expected(shown) | Failure::Unavailable { shown, .. } = &mut *self.0 {
            shown.verbatim = Some(Box::new(verbatim));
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
        self.shown().map_or("INTERNAL_ERROR", |shown| &shown.code)
    }

    /// The message for the model. An internal error has none.
    ///
    /// ```
    /// # use toolrack::ToolError;
    /// assert_eq!(ToolError::not_found("No such order.").message(), Some("No such order."));
    /// assert_eq!(ToolError::internal("the disk is full").message(), None);
    /// ```
    pub fn message(&self) -> Option<&str> {
        self.shown().map(|shown| shown.message.as_str())
    }

    pub(crate) fn is_absent(&self) -> bool {
        self.shown()
            .is_some_and(|shown| shown.kind == ErrorKind::Absent)
    }

    fn shown(&self) -> Option<&Expected> {
        match &*self.0 {
            Failure::Expected(shown) | Failure::Unavailable { shown, .. } => Some(shown),
            Failure::Internal(_) => None,
        }
    }

    /// Only the outermost error decides. Its sources were wrapped by code that knew better.
    fn classify(error: anyhow::Error) -> Self {
        let failure = match head::<Carried>(&error) {
            Some(Carried(Failure::Expected(expected))) => Some(Failure::Expected(expected.clone())),
            Some(Carried(Failure::Unavailable { shown, .. })) => Some(Failure::Unavailable {
                shown: shown.clone(),
                source: None,
            }),
            _ => EXPECTED_ERRORS
                .iter()
                .find_map(|classify| Some(*classify(&error)?.0)),
        };
        Self(Box::new(match failure {
            Some(Failure::Unavailable { shown, source }) => Failure::Unavailable {
                shown,
                source: source.or(Some(error)),
            },
            Some(Failure::Internal(_)) | None => Failure::Internal(error),
            Some(expected) => expected,
        }))
    }
}

/// The error under any `context`, if it is an `E`.
pub fn head<E: Error + Send + Sync + 'static>(error: &anyhow::Error) -> Option<&E> {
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
        // Boxing an `anyhow::Error` would hide the type at the head of its chain.
        let mut error = Some(error);
        if let Some(anyhow) = (&mut error as &mut dyn Any).downcast_mut::<Option<anyhow::Error>>() {
            return Self::classify(anyhow.take().expect("just filled"));
        }
        Self::classify(anyhow::Error::from_boxed(
            error.expect("just filled").into(),
        ))
    }
}

/// A failure with words for the model, on its way through `anyhow`.
#[derive(Debug)]
struct Carried(Failure);

impl Error for Carried {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &self.0 {
            Failure::Unavailable { source, .. } => Some(source.as_ref()?.as_ref()),
            _ => None,
        }
    }
}

impl fmt::Display for Carried {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}

/// Reads like the error inside but hides its type, so that it stays internal through `anyhow`.
#[derive(Debug)]
struct Sealed(Box<dyn Error + Send + Sync>);

impl Error for Sealed {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source()
    }
}

impl fmt::Display for Sealed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // With `{:#}`, some errors would print their sources a second time.
        write!(f, "{}", self.0)
    }
}

impl From<ToolError> for anyhow::Error {
    fn from(error: ToolError) -> Self {
        match *error.0 {
            Failure::Internal(cause) => cause,
            shown => Self::new(Carried(shown)),
        }
    }
}

impl fmt::Display for Expected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)?;
        if let Some(hint) = &self.hint {
            write!(f, "\nHint: {hint}")?;
        }
        if let Some(details) = &self.details {
            write!(f, "\nDetails: {details}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Expected(shown) | Self::Unavailable { shown, .. } => write!(f, "{shown}"),
            Self::Internal(_) => f.write_str("INTERNAL_ERROR: The server failed."),
        }
    }
}

/// Shows what the client would read, so it is safe to put in a result.
impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}

impl fmt::Debug for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Failure::Unavailable {
                shown,
                source: Some(source),
            } => write!(f, "{shown}\nSource: {source:#}"),
            Failure::Internal(cause) => write!(f, "INTERNAL_ERROR: {cause:#}"),
            shown => write!(f, "{shown}"),
        }
    }
}
