//! The OAuth resource server: it accepts the JWT access tokens of one provider, and issues none.
//!
//! `token` checks a token's signature against the keys that `provider` downloads and `key_cache` keeps.
//! `rules` then decides whether its claims are meant for this server, and makes a caller of them.
//! `token_cache` remembers that caller, so that the token's next request costs one hash. A client
//! without a token gets a challenge that names its endpoint's RFC 9728 document, from `resources`.

mod advice;
mod key_cache;
mod provider;
mod resources;
mod rules;
mod scopes;
mod settings;
mod token;
mod token_cache;

use std::{future::ready, sync::Arc, time::Duration};

use http::{Response, header, request::Parts};
use serde_json::json;
use toolrack_core::{
    Caller, Extension, StartError,
    extension::{
        AuthError, Authenticator, Challenge, Claims, Denial, Endpoint, Route, RouteResult,
        ServerHandle, TokenReport, bearer_token,
    },
};

#[cfg(feature = "sign-in")]
pub(crate) use self::{
    provider::{SigningKey, is_secure},
    resources::Resources,
};

pub(crate) use self::token::Token;
use self::{
    key_cache::{KeyCache, Keys},
    provider::Provider,
    rules::Rules,
    settings::OAuthSettings,
    token_cache::TokenCache,
};

/// Accepts the tokens of `MCP_OAUTH_ISSUER`, if that is set.
pub fn extension() -> Extension {
    Extension::unadvertised("oauth").settings(|extension, settings: OAuthSettings, server| {
        if !settings.is_enabled() {
            return Ok(extension);
        }
        let oauth = OAuth::new(&settings, server).map_err(StartError::new)?;
        let keys = oauth.keys.clone();
        // Fetching the keys at startup puts a wrong issuer in the log at once.
        let fetch_keys = move |_| {
            keys.refresh_in_background();
            ready(())
        };
        Ok(extension.authenticator(oauth).background(fetch_keys))
    })
}

struct OAuth {
    rules: Arc<Rules>,
    keys: Arc<KeyCache>,
    tokens: TokenCache,
}

impl OAuth {
    fn new(settings: &OAuthSettings, server: &ServerHandle) -> Result<Self, String> {
        let issuer = settings.mcp_oauth_issuer.as_deref().ok_or(
            "the MCP_OAUTH_* settings need MCP_OAUTH_ISSUER, the provider whose tokens to accept",
        )?;
        let ttl = Duration::from_secs(settings.mcp_oauth_keys_ttl_secs.into());
        Ok(Self {
            keys: KeyCache::new(Provider::new(issuer)?, ttl),
            rules: Arc::new(Rules::new(issuer, settings, server)?),
            tokens: TokenCache::default(),
        })
    }

    async fn verify(&self, text: &[u8]) -> Result<Caller, AuthError> {
        let (claims, keys) = self.verify_signature(&Token::parse(text)?).await?;
        let caller = self.rules.caller_of(claims).map_err(AuthError::Invalid)?;
        self.tokens.insert(text, keys, &caller);
        Ok(caller)
    }

    /// Also returns the key set that holds the token's key.
    async fn verify_signature(&self, token: &Token<'_>) -> Result<(Claims, Keys), AuthError> {
        let keys = self.keys.current().await?;
        if let Some(claims) = token.verify(&keys, &self.rules.issuer)? {
            return Ok((claims, keys));
        }
        // The provider may have begun to sign with a new key.
        let keys = self.keys.refresh_for_unknown_key().await?;
        let why = "The token is not signed with a key of the provider.";
        let claims = token.verify(&keys, &self.rules.issuer)?;
        Ok((claims.ok_or(AuthError::Invalid(why))?, keys))
    }
}

impl Authenticator for OAuth {
    async fn authenticate(&self, request: &Parts) -> Result<Caller, AuthError> {
        let token = bearer_token(request).ok_or(AuthError::Missing)?;
        match self
            .keys
            .fresh()
            .and_then(|keys| self.tokens.get(token, &keys))
        {
            Some(caller) => Ok(caller),
            // It is boxed so that the future of a request with a known token stays small.
            None => Box::pin(self.verify(token)).await,
        }
    }

    fn challenge(&self, denial: &Denial<'_>) -> Option<Challenge> {
        let scopes = &self.rules.scopes;
        let document = self.rules.resources.document_url(denial.endpoint);
        let needed = (denial.scope).and_then(|scope| scopes.to_ask_for(denial.caller, scope));
        let scope = needed.unwrap_or_else(|| scopes.to_advertise(denial.endpoint).join(" "));
        let challenge = Challenge::new("Bearer")
            .with_error(denial)
            .with("resource_metadata", &*document)
            .with("scope", (!scope.is_empty()).then_some(&*scope));
        Some(challenge)
    }

    fn routes(&self) -> Vec<Route> {
        let route = |domain| {
            let rules = self.rules.clone();
            let path = rules.resources.document_path(domain);
            Route::get(path, move |it| ready(document(&rules, &it.endpoint)))
                .public()
                .outside_base_path()
        };
        vec![route(None), route(Some("{domain}"))]
    }

    async fn check(&self) -> Option<Result<Vec<String>, String>> {
        let metadata = async {
            self.keys.provider.keys().await?;
            self.keys.provider.metadata_for_clients().await
        };
        Some(match metadata.await {
            Ok(metadata) => Ok(advice::on_metadata(&metadata)),
            Err(error) => Err(format!("MCP_OAUTH_ISSUER: {error:#}")),
        })
    }

    async fn explain(&self, token: &str) -> Option<TokenReport> {
        let verified = self.verify(token.as_bytes()).await;
        let notes = match &verified {
            Ok(caller) => advice::on_acceptance(&self.rules, caller),
            Err(error) => advice::on_refusal(&self.rules, token, *error),
        };
        let caller = verified.ok();
        Some(TokenReport { caller, notes })
    }
}

/// Describes an endpoint to OAuth clients, as RFC 9728 says.
fn document(rules: &Rules, endpoint: &Endpoint) -> RouteResult {
    let mut document = json!({
        "resource": rules.resources.url_of(endpoint.domain.as_deref()),
        "authorization_servers": [rules.issuer],
        "bearer_methods_supported": ["header"],
    });
    let scopes = rules.scopes.to_advertise(endpoint);
    if !scopes.is_empty() {
        document["scopes_supported"] = scopes.into();
    }
    let response = Response::builder().header(header::CONTENT_TYPE, "application/json");
    let response = response.body(document.to_string().into());
    Ok(response.expect("the header is valid"))
}
