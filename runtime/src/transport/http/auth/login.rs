//! The function that `Builder::authenticate` is given, as an authenticator.

use http::request::Parts;
use toolrack_core::{
    Caller, ToolError,
    extension::{AuthError, Authenticator},
    platform::MaybeSend,
};

pub(crate) struct LoginFn<F>(pub F);

impl<F, Fut> Authenticator for LoginFn<F>
where
    F: Fn(Parts) -> Fut + Send + Sync + 'static,
    Fut: Future<Output: Login> + MaybeSend + 'static,
{
    async fn authenticate(&self, request: &Parts) -> Result<Caller, AuthError> {
        match (self.0)(request.clone()).await.into_caller() {
            Ok(caller) => caller.ok_or(AuthError::Missing),
            Err(error) if let Some(wait) = error.retry_after() => Err(AuthError::RateLimited(wait)),
            Err(error) => {
                tracing::error!(target: "toolrack", error = format!("{error:?}"), "the login failed");
                Err(AuthError::Unavailable)
            }
        }
    }
}

/// What an [`authenticate`](crate::Builder::authenticate) function returns: a [`Caller`], an
/// `Option` of one (`None` is not logged in), or a `Result` of either. An `Err` means that the login
/// could not be checked: it is logged, and the client gets 503. The exception is
/// [`ToolError::rate_limited`], which gives 429.
#[diagnostic::on_unimplemented(
    message = "a login cannot return `{Self}`",
    note = "return `Caller`, `Option<Caller>`, or a `Result` of one of these"
)]
pub trait Login {
    /// The caller, if someone is logged in.
    fn into_caller(self) -> Result<Option<Caller>, ToolError>;
}

impl Login for Caller {
    fn into_caller(self) -> Result<Option<Caller>, ToolError> {
        Ok(Some(self))
    }
}

impl Login for Option<Caller> {
    fn into_caller(self) -> Result<Option<Caller>, ToolError> {
        Ok(self)
    }
}

impl<T: Login, E: Into<ToolError>> Login for Result<T, E> {
    fn into_caller(self) -> Result<Option<Caller>, ToolError> {
        self.map_err(Into::into)?.into_caller()
    }
}
