use std::{panic::AssertUnwindSafe, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use http::{Uri, request::Parts};
use toolrack_core::{Caller, ToolError, platform::timeout};

use super::visitor::Rejection;

pub(crate) type LoginFn =
    Box<dyn Fn(Parts) -> BoxFuture<'static, Result<Option<Caller>, ToolError>> + Send + Sync>;

/// From an endpoint's route to the URL of its RFC 9728 document.
pub(crate) type MetadataUrlFn = Box<dyn Fn(&str) -> String + Send + Sync>;

const PATIENCE: Duration = Duration::from_secs(10);

/// Runs the app's login. One that fails, hangs or panics lets nobody in.
pub(super) async fn run(login: &LoginFn, head: &Parts) -> Result<Option<Caller>, Rejection> {
    let guarded = AssertUnwindSafe(async { login(head.clone()).await }).catch_unwind();
    let error = match timeout(PATIENCE, guarded).await {
        Ok(Ok(Ok(caller))) => return Ok(caller),
        Ok(Ok(Err(error))) => format!("{error:?}"),
        Ok(Err(_)) => "it panicked".to_owned(),
        Err(_) => format!("it took longer than {PATIENCE:?}"),
    };
    tracing::error!(target: "toolrack", error, "the login failed");
    Err(Rejection::Unavailable)
}

pub(super) fn check_metadata_url(
    url: &str,
    has_login: bool,
    has_oauth: bool,
) -> Result<(), &'static str> {
    let is_web = |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https"));
    if !has_login {
        Err(".resource_metadata(..) describes a login of your own, so it needs .authenticate(..)")
    } else if has_oauth {
        Err(
            ".resource_metadata(..) and MCP_OAUTH_ISSUER each name a document for the 401. Remove one.",
        )
    } else if !url.parse().is_ok_and(is_web) || url.contains(['"', '\\']) {
        Err(
            ".resource_metadata(..) must give a whole URL, such as https://mcp.example.com/.well-known/oauth-protected-resource/mcp",
        )
    } else {
        Ok(())
    }
}

/// What an [`authenticate`](crate::Builder::authenticate) function returns: a [`Caller`], an
/// `Option` of one (`None` is not logged in), or a `Result` of either. An `Err` means that the login
/// could not be checked: it is logged, and the client gets 503.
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
