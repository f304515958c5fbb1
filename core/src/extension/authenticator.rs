//! The trait for saying who sent an HTTP request, and what a client is told when that fails.

use std::{fmt, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use http::{header, request::Parts};

use super::route::Route;
use crate::{
    api::{Caller, caller::CredentialId},
    catalog::Endpoint,
    platform::{MaybeSend, assume_send},
};

/// Says who sent an HTTP request. Add one with `Builder::authenticator`.
///
/// A server asks its authenticators in turn: API keys, OAuth, those of its extensions, and then those
/// of its builder, in the order in which they were added. The first to return a caller decides. If none
/// does, [`AuthError`] says what becomes of the request.
///
/// ```
/// use toolrack::{Caller, Server, http::request::Parts};
/// use toolrack::extension::{AuthError, Authenticator, Challenge, Denial};
///
/// /// What an outer layer of your app puts in the request.
/// #[derive(Clone)]
/// struct Badge(String);
///
/// struct Badges;
///
/// impl Authenticator for Badges {
///     async fn authenticate(&self, request: &Parts) -> Result<Caller, AuthError> {
///         let Badge(name) = request.extensions.get().ok_or(AuthError::Missing)?;
///         Ok(Caller::authenticated("badge", name))
///     }
///
///     fn challenge(&self, _: &Denial<'_>) -> Option<Challenge> {
///         Some(Challenge::new("Badge").with("realm", "office"))
///     }
/// }
///
/// let builder = Server::builder().authenticator(Badges);
/// ```
pub trait Authenticator: Send + Sync + 'static {
    /// The caller that the request's credentials name. If this panics or takes more than ten
    /// seconds, that is logged and counts as [`AuthError::Unavailable`].
    fn authenticate(
        &self,
        request: &Parts,
    ) -> impl Future<Output = Result<Caller, AuthError>> + MaybeSend;

    /// Who the credential with this id is now. It was `caller` when [`authenticate`](Self::authenticate)
    /// attached the id. Give [`AuthError::Missing`] for an id that is not yours or that has been withdrawn.
    /// This runs before each delivery of a webhook, so it should answer from memory.
    fn recheck(
        &self,
        _caller: &Caller,
        _credential: &CredentialId,
    ) -> impl Future<Output = Result<Caller, AuthError>> + MaybeSend {
        async { Err(AuthError::Missing) }
    }

    /// The `WWW-Authenticate` header of a 401 or a 403. The client gets the challenge of the first
    /// authenticator that has one, whichever checked its credentials, or else `Bearer realm="mcp"`.
    fn challenge(&self, _denial: &Denial<'_>) -> Option<Challenge> {
        None
    }

    /// Routes that come with it, such as the document that its challenge names.
    fn routes(&self) -> Vec<Route> {
        Vec::new()
    }

    /// For the command `check`: warnings about the identity provider, or why it cannot be used.
    /// `None` means that there is no provider to check.
    fn check(&self) -> impl Future<Output = Option<Result<Vec<String>, String>>> + MaybeSend {
        async { None }
    }

    /// For the command `check --token`: what it makes of a bearer token, unless it takes none.
    fn explain(&self, _token: &str) -> impl Future<Output = Option<TokenReport>> + MaybeSend {
        async { None }
    }
}

/// Why an [`Authenticator`] returned no caller. The next one is still asked. If none returns a caller,
/// the error that is lowest in this list counts, and of two `Invalid` ones the later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuthError {
    /// The request has no credentials that this authenticator knows. The caller is anonymous, unless
    /// it sent a bearer token, which gets 401.
    Missing,
    /// The credentials are wrong, so the client gets 401 with this reason, even on a public domain.
    Invalid(&'static str),
    /// The credentials cannot be checked at the moment, so the client gets 503. Log the cause.
    Unavailable,
    /// The caller must wait this long, so the client gets 429. No further authenticator is asked.
    RateLimited(Duration),
}

/// Limits a caller to some HTTP endpoints, when it is attached with [`Caller::with_value`].
#[derive(Clone, Debug)]
pub struct Audience {
    /// The domains whose endpoints the caller may use. `None` is the endpoint for all domains.
    pub domains: Vec<Option<String>>,
    /// The reason in the 401 from any other endpoint.
    pub reason: &'static str,
}

impl Audience {
    /// Whether the caller may use this domain's endpoint, or with `None` the one for all domains.
    pub fn includes(&self, domain: Option<&str>) -> bool {
        self.domains.iter().any(|own| own.as_deref() == domain)
    }
}

/// A request that is about to get a 401 or a 403.
pub struct Denial<'a> {
    /// The endpoint that it was sent to. For most other routes, it is the one for all domains.
    pub endpoint: &'a Endpoint,
    /// Anonymous for a 401. For a 403, the caller who lacks a scope.
    pub caller: &'a Caller,
    /// Why the credentials are [invalid](AuthError::Invalid), if they are.
    pub reason: Option<&'a str>,
    /// The scope that would have let the caller in.
    pub scope: Option<&'a str>,
}

/// The value of a `WWW-Authenticate` header. One that a header cannot carry is sent as `Bearer`.
///
/// ```
/// let challenge = toolrack::extension::Challenge::new("Basic").with("realm", r#"the "shop""#);
/// assert_eq!(challenge.to_string(), r#"Basic realm="the \"shop\"""#);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Challenge(String);

impl Challenge {
    /// A challenge for a scheme such as `Bearer` or `Basic`.
    pub fn new(scheme: &'static str) -> Self {
        Self(scheme.to_owned())
    }

    /// Adds a parameter and quotes its value. `None` adds nothing.
    pub fn with<'a>(self, name: &'static str, value: impl Into<Option<&'a str>>) -> Self {
        let Some(value) = value.into() else {
            return self;
        };
        let separator = if self.0.contains('=') { "," } else { "" };
        let value = value.replace('\\', r"\\").replace('"', r#"\""#);
        Self(format!(r#"{self}{separator} {name}="{value}""#))
    }

    /// Adds the `error` and `error_description` that RFC 6750 gives this denial.
    pub fn with_error(self, denial: &Denial<'_>) -> Self {
        if !denial.caller.is_anonymous() {
            return self.with("error", "insufficient_scope");
        }
        self.with("error", denial.reason.and(Some("invalid_token")))
            .with("error_description", denial.reason)
    }
}

impl fmt::Display for Challenge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What `check --token` prints.
pub struct TokenReport {
    /// Who the token names, if it is accepted.
    pub caller: Option<Caller>,
    /// Advice for the operator, or all that is wrong with the token.
    pub notes: Vec<String>,
}

/// The token in a request's `Authorization: Bearer` header.
pub fn bearer_token(request: &Parts) -> Option<&[u8]> {
    let value = request.headers.get(header::AUTHORIZATION)?;
    let (scheme, token) = value.as_bytes().split_at_checked(7)?;
    scheme
        .eq_ignore_ascii_case(b"Bearer ")
        .then_some(token.trim_ascii())
}

/// [`Authenticator`] with boxed futures, so that it can be a trait object.
pub trait DynAuthenticator: Send + Sync {
    fn authenticate<'a>(&'a self, request: &'a Parts) -> BoxFuture<'a, Result<Caller, AuthError>>;
    fn recheck<'a>(
        &'a self,
        caller: &'a Caller,
        credential: &'a CredentialId,
    ) -> BoxFuture<'a, Result<Caller, AuthError>>;
    fn challenge(&self, denial: &Denial<'_>) -> Option<Challenge>;
    fn routes(&self) -> Vec<Route>;
    fn check(&self) -> BoxFuture<'_, Option<Result<Vec<String>, String>>>;
    fn explain<'a>(&'a self, token: &'a str) -> BoxFuture<'a, Option<TokenReport>>;
}

impl<A: Authenticator> DynAuthenticator for A {
    fn authenticate<'a>(&'a self, request: &'a Parts) -> BoxFuture<'a, Result<Caller, AuthError>> {
        assume_send(Authenticator::authenticate(self, request)).boxed()
    }

    fn recheck<'a>(
        &'a self,
        caller: &'a Caller,
        credential: &'a CredentialId,
    ) -> BoxFuture<'a, Result<Caller, AuthError>> {
        assume_send(Authenticator::recheck(self, caller, credential)).boxed()
    }

    fn challenge(&self, denial: &Denial<'_>) -> Option<Challenge> {
        Authenticator::challenge(self, denial)
    }

    fn routes(&self) -> Vec<Route> {
        Authenticator::routes(self)
    }

    fn check(&self) -> BoxFuture<'_, Option<Result<Vec<String>, String>>> {
        assume_send(Authenticator::check(self)).boxed()
    }

    fn explain<'a>(&'a self, token: &'a str) -> BoxFuture<'a, Option<TokenReport>> {
        assume_send(Authenticator::explain(self, token)).boxed()
    }
}
