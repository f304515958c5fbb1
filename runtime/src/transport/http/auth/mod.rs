//! Asks a server's authenticators who is calling, and challenges those who may not call.
//!
//! [`Authenticator`](toolrack_core::extension::Authenticator) documents the order and the rules.

mod key_source;
mod keys;
mod login;

use std::{pin::pin, sync::Arc, time::Duration};

use axum::response::Response;
use http::{HeaderValue, StatusCode, header, request::Parts};
use toolrack_core::{
    Caller, Refusal,
    extension::{
        Audience, AuthError, Challenge, CredentialId, Denial, Endpoint, RpcError, bearer_token,
        is_scope,
    },
    internal::DynAuthenticator,
    platform::Instant,
    util::{catch_panic, with_deadline},
};

use super::connection_info::ConnectionInfo;

pub(super) use self::key_source::ApiKeys;
pub use self::login::Login;
pub(crate) use self::login::LoginFn;

const AUTHENTICATION_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct AuthChain {
    /// In the order in which they are asked.
    pub authenticators: Vec<Arc<dyn DynAuthenticator>>,
    /// Whether requests from this machine's user get every scope without credentials. That is so on a
    /// server that is not exposed and has no authenticator.
    pub(super) has_local_user: bool,
}

impl AuthChain {
    /// The caller, if they may use this endpoint. They are anonymous only if it is public.
    pub(super) async fn admit(
        &self,
        head: &Parts,
        remote: ConnectionInfo,
        endpoint: &Endpoint,
    ) -> Result<Caller, AuthError> {
        let caller = self.identify(head, remote).await?;
        if caller.is_anonymous() && !endpoint.is_public {
            return Err(AuthError::Missing);
        }
        match caller.value::<Audience>() {
            Some(audience) if !audience.includes(endpoint.domain.as_deref()) => {
                Err(AuthError::Invalid(audience.reason))
            }
            _ => Ok(caller),
        }
    }

    /// A request without credentials is no error here: its caller is anonymous, or the local user.
    pub(super) async fn identify(
        &self,
        head: &Parts,
        remote: ConnectionInfo,
    ) -> Result<Caller, AuthError> {
        if self.has_local_user && remote.is_local(head) {
            return Ok(Caller::local());
        }
        let mut result = Ok(Caller::anonymous());
        for authenticator in &self.authenticators {
            match guarded(async { authenticator.authenticate(head).await }).await {
                Ok(caller) => return Ok(caller),
                Err(error @ AuthError::RateLimited(_)) => return Err(error),
                Err(_) if result == Err(AuthError::Unavailable) => {}
                Err(AuthError::Missing) if result.is_err() || bearer_token(head).is_none() => {}
                Err(AuthError::Missing) => {
                    result = Err(AuthError::Invalid("The credentials are not valid."));
                }
                Err(error) => result = Err(error),
            }
        }
        result
    }

    /// Who a credential is now: anonymous if no authenticator vouches for it, and `None` if one that
    /// might cannot say at the moment.
    pub(crate) async fn recheck(
        &self,
        caller: &Caller,
        credential: &CredentialId,
    ) -> Option<Caller> {
        let mut result = Some(Caller::anonymous());
        for authenticator in &self.authenticators {
            match guarded(async { authenticator.recheck(caller, credential).await }).await {
                Ok(caller) => return Some(caller),
                Err(AuthError::Unavailable | AuthError::RateLimited(_)) => result = None,
                Err(AuthError::Missing | AuthError::Invalid(_)) => {}
            }
        }
        result
    }

    pub(super) fn rpc_error(&self, error: AuthError) -> RpcError {
        let why = match error {
            AuthError::Missing if self.authenticators.is_empty() => {
                "This request came through a proxy, or from another machine or account, and the server has no way to authenticate it. Set MCP_API_KEYS or MCP_OAUTH_ISSUER, or name the domain in MCP_PUBLIC_DOMAINS and leave out the rest with MCP_DOMAINS."
            }
            AuthError::Missing => {
                "This endpoint needs credentials: send Authorization: Bearer <token>, or what the WWW-Authenticate header asks for."
            }
            AuthError::Invalid(why) => why,
            AuthError::RateLimited(wait) => {
                return RpcError::rate_limited("These credentials are over their limit.", wait);
            }
            AuthError::Unavailable => {
                let why = "Credentials cannot be checked at the moment. Try again shortly.";
                return RpcError::refused(Refusal::Busy, why);
            }
        };
        RpcError::refused(Refusal::Unauthenticated, why)
    }

    /// Makes `response` a 401 or a 403, with the `WWW-Authenticate` header that says what to do next.
    pub(super) fn challenge(&self, response: &mut Response, mut denial: Denial<'_>) {
        // `require_scope` takes any text, which may hold an argument of the call.
        denial.scope = denial.scope.filter(|scope| is_scope(scope));
        let mut authenticators = self.authenticators.iter();
        let challenge = authenticators.find_map(|it| it.challenge(&denial));
        let challenge = challenge.unwrap_or_else(|| {
            let challenge = Challenge::new("Bearer").with("realm", "mcp");
            challenge.with_error(&denial).with("scope", denial.scope)
        });
        let value = HeaderValue::try_from(challenge.to_string());
        let value = value.unwrap_or(HeaderValue::from_static("Bearer"));
        (response.headers_mut()).insert(header::WWW_AUTHENTICATE, value);
        *response.status_mut() = if denial.caller.is_anonymous() {
            StatusCode::UNAUTHORIZED
        } else {
            StatusCode::FORBIDDEN
        };
    }
}

/// An authenticator that hangs or panics lets nobody in.
async fn guarded(
    verdict: impl Future<Output = Result<Caller, AuthError>>,
) -> Result<Caller, AuthError> {
    let verdict = pin!(catch_panic(verdict));
    let error = match with_deadline(|| Instant::now() + AUTHENTICATION_TIMEOUT, verdict).await {
        Some(Ok(verdict)) => return verdict,
        Some(Err(_)) => "it panicked",
        None => "it took longer than ten seconds",
    };
    tracing::error!(target: "toolrack", error, "the login failed");
    Err(AuthError::Unavailable)
}
