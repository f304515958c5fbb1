//! The OAuth resource server: it accepts the access tokens of one provider, and issues none.
//!
//! In `signatures`, `token` checks a JWT against the keys that `provider` downloads and `key_cache`
//! keeps, and `token_cache` remembers the caller, so that the token's next request costs one hash. Or
//! else `introspection` asks the provider, and `introspection_cache` remembers the answer. Either way,
//! `rules` decides whether the claims are meant for this server, and makes a caller of them. A client
//! without a token gets a challenge that names its endpoint's RFC 9728 document, from `resources`.

mod advice;
mod introspection;
mod introspection_cache;
mod key_cache;
mod provider;
mod resources;
mod rules;
mod scopes;
mod settings;
mod signatures;
mod token;
mod token_cache;

use std::{future::ready, sync::Arc, time::Duration};

use http::{Response, header, request::Parts};
use serde_json::json;
use toolrack_core::{
    Caller, Extension, StartError,
    extension::{
        AuthError, Authenticator, Challenge, Denial, Endpoint, Route, RouteResult, ServerHandle,
        TokenReport, bearer_token,
    },
};

use self::{
    introspection::Introspection, introspection_cache::IntrospectionCache, key_cache::KeyCache,
    provider::Provider, rules::Rules, settings::OAuthSettings, signatures::Signatures,
};
#[cfg(feature = "sign-in")]
pub(crate) use self::{
    provider::{SigningKey, is_secure},
    resources::Resources,
    token::Token,
};

/// Accepts the tokens of `MCP_OAUTH_ISSUER`, if that is set.
pub fn extension() -> Extension {
    Extension::unadvertised("oauth").settings(|extension, settings: OAuthSettings, server| {
        if !settings.is_enabled() {
            return Ok(extension);
        }
        let oauth = OAuth::new(&settings, server).map_err(StartError::new)?;
        let Verifier::Signatures(signatures) = &oauth.verifier else {
            return Ok(extension.authenticator(oauth));
        };
        let keys = signatures.keys.clone();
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
    verifier: Verifier,
}

enum Verifier {
    Signatures(Signatures),
    Introspection(Arc<IntrospectionCache>),
}

impl OAuth {
    fn new(settings: &OAuthSettings, server: &ServerHandle) -> Result<Self, String> {
        let issuer = settings.mcp_oauth_issuer.as_deref().ok_or(
            "the MCP_OAUTH_* settings need MCP_OAUTH_ISSUER, the provider whose tokens to accept",
        )?;
        let provider = Provider::new(issuer)?;
        let rules = Arc::new(Rules::new(issuer, settings, server)?);
        let id = &settings.mcp_oauth_introspection_id;
        let verifier = match (id, &settings.mcp_oauth_introspection_secret) {
            (None, None) => {
                let ttl = Duration::from_secs(settings.mcp_oauth_keys_ttl_secs.into());
                Verifier::Signatures(Signatures::new(KeyCache::new(provider, ttl), rules.clone()))
            }
            (Some(id), Some(secret)) => {
                let ttl = Duration::from_secs(settings.mcp_oauth_introspection_ttl_secs.into());
                let introspection = Introspection::new(provider, id, secret);
                Verifier::Introspection(IntrospectionCache::new(introspection, rules.clone(), ttl))
            }
            _ => return Err("set both MCP_OAUTH_INTROSPECTION_ID and MCP_OAUTH_INTROSPECTION_SECRET, or neither".to_owned()),
        };
        Ok(Self { rules, verifier })
    }

    async fn verify(&self, token: &[u8]) -> Result<Caller, AuthError> {
        match &self.verifier {
            Verifier::Signatures(signatures) => signatures.verify(token).await,
            Verifier::Introspection(cache) => cache.verify(token).await,
        }
    }

    /// The provider, once it has shown that it can be used to verify tokens.
    async fn try_provider(&self) -> anyhow::Result<&Provider> {
        match &self.verifier {
            Verifier::Signatures(signatures) => {
                signatures.keys.provider.keys().await?;
                Ok(&signatures.keys.provider)
            }
            Verifier::Introspection(cache) => {
                cache.introspection.claims_of("toolrack-check").await?;
                Ok(&cache.introspection.provider)
            }
        }
    }
}

impl Authenticator for OAuth {
    async fn authenticate(&self, request: &Parts) -> Result<Caller, AuthError> {
        let token = bearer_token(request).ok_or(AuthError::Missing)?;
        self.verify(token).await
    }

    fn challenge(&self, denial: &Denial<'_>) -> Option<Challenge> {
        let scopes = &self.rules.scopes;
        let needed = (denial.scope).and_then(|scope| scopes.to_ask_for(denial.caller, scope));
        let scope = needed.unwrap_or_else(|| scopes.to_advertise(denial.endpoint).join(" "));
        Some(self.rules.resources.challenge(denial, &scope))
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
        let metadata = async { self.try_provider().await?.metadata_for_clients().await };
        Some(match metadata.await {
            Ok(metadata) => Ok(advice::on_metadata(&metadata)),
            Err(error) => Err(format!("MCP_OAUTH_ISSUER: {error:#}")),
        })
    }

    async fn explain(&self, token: &str) -> Option<TokenReport> {
        let verified = self.verify(token.as_bytes()).await;
        let notes = match (&verified, &self.verifier) {
            (Ok(caller), _) => advice::on_acceptance(&self.rules, caller),
            (Err(error), Verifier::Signatures(_)) => advice::on_refusal(&self.rules, token, *error),
            (Err(error), Verifier::Introspection(cache)) => {
                let answer = cache.introspection.claims_of(token).await;
                advice::on_introspection(&self.rules, answer, *error)
            }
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
