//! 401 and 403, with the `WWW-Authenticate` header that tells a client what to do next.

use axum::response::Response;
use http::{HeaderValue, StatusCode, header};
use toolrack_core::{
    Caller, Refusal,
    extension::{Endpoint, RpcError},
    internal::is_scope,
};

use super::{Authenticator, Rejection};
use crate::transport::http::paths::route_of;

impl Authenticator {
    pub fn error_of(&self, rejection: &Rejection) -> RpcError {
        let why = match rejection {
            Rejection::Missing if self.set_up => {
                "This endpoint needs credentials: send Authorization: Bearer <token>."
            }
            Rejection::Missing => {
                "This request came through a proxy, or from another machine or account, and the server has no way to authenticate it. Set MCP_API_KEYS or MCP_OAUTH_ISSUER, or name the domain in MCP_PUBLIC_DOMAINS and leave out the rest with MCP_DOMAINS."
            }
            Rejection::Invalid(why) => why,
            Rejection::Unavailable => {
                let why = "Credentials cannot be checked at the moment. Try again shortly.";
                return RpcError::refused(Refusal::Busy, why);
            }
        };
        RpcError::refused(Refusal::Unauthenticated, why)
    }

    pub fn challenge_after(
        &self,
        rejection: &Rejection,
        refusal: Response,
        endpoint: &Endpoint,
    ) -> Response {
        match rejection {
            Rejection::Missing => self.challenge(refusal, None, None, endpoint),
            Rejection::Invalid(why) => {
                self.challenge(refusal, Some(("invalid_token", Some(why))), None, endpoint)
            }
            Rejection::Unavailable => refusal,
        }
    }

    /// Turns the refusal of one function into a 401, or a 403 that asks for its scope.
    pub fn deny(
        &self,
        mut response: Response,
        caller: &Caller,
        scope: Option<&str>,
        endpoint: &Endpoint,
    ) -> Response {
        let (status, error) = match caller.is_anonymous() {
            true => (StatusCode::UNAUTHORIZED, None),
            false => (StatusCode::FORBIDDEN, Some(("insufficient_scope", None))),
        };
        *response.status_mut() = status;
        let scopes = scope.and_then(|scope| match &self.oauth {
            Some(oauth) => oauth.scopes_to_ask_for(caller, scope),
            // `require_scope` takes any text, which may hold an argument.
            None => is_scope(scope).then(|| scope.to_owned()),
        });
        self.challenge(response, error, scopes.as_deref(), endpoint)
    }

    fn challenge(
        &self,
        mut response: Response,
        error: Option<(&str, Option<&str>)>,
        scope: Option<&str>,
        endpoint: &Endpoint,
    ) -> Response {
        let directions = self
            .oauth
            .as_ref()
            .map(|oauth| oauth.directions_to(endpoint));
        let (document_url, usual_scopes) = directions.unzip();
        let of_own_login = || {
            let route = route_of(&self.base_path, endpoint.domain.as_deref());
            Some(self.metadata_url.as_ref()?(&route))
        };
        let document_url = document_url.or_else(of_own_login);
        let usual_scopes = usual_scopes.as_deref().filter(|scopes| !scopes.is_empty());
        let fields = [
            ("realm", document_url.is_none().then_some("mcp")),
            ("error", error.map(|(code, _)| code)),
            ("error_description", error.and_then(|(_, why)| why)),
            ("resource_metadata", document_url.as_deref()),
            ("scope", scope.or(usual_scopes)),
        ];
        let fields = fields
            .iter()
            .filter_map(|(name, value)| Some(format!("{name}=\"{}\"", (*value)?)));
        let challenge = format!("Bearer {}", fields.collect::<Vec<_>>().join(", "));
        let challenge =
            HeaderValue::try_from(challenge).unwrap_or(HeaderValue::from_static("Bearer"));
        response
            .headers_mut()
            .insert(header::WWW_AUTHENTICATE, challenge);
        response
    }
}
