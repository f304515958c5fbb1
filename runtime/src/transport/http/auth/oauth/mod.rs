//! The OAuth resource server: it accepts the JWT access tokens of one provider, and issues none.

mod advice;
mod key_cache;
mod provider;
mod resources;
mod rules;
mod scopes;
mod token;
mod verified;

use std::{sync::Arc, time::Duration};

use reqwest::Url;
use serde_json::json;
use toolrack_core::{Caller, StartupError, extension::Endpoint, internal::Claims};

use self::{
    key_cache::{KeyCache, Keys},
    provider::{Provider, is_secure},
    resources::Resources,
    rules::Rules,
    scopes::Scopes,
    token::Token,
    verified::Verified,
};
use super::{
    layout::{Layout, needed_scopes},
    visitor::{Rejection, Visitor},
};
use crate::settings::HttpSettings;

pub(super) struct OAuth {
    issuer: String,
    rules: Rules,
    keys: Arc<KeyCache>,
    verified: Verified,
}

impl OAuth {
    pub fn new(
        settings: &HttpSettings,
        layout: &Layout<'_>,
        problems: &mut StartupError,
    ) -> Option<Self> {
        let oauth = &settings.oauth;
        let issuer = problems.take(oauth.mcp_oauth_issuer.as_deref().ok_or(
            "the MCP_OAUTH_* settings need MCP_OAUTH_ISSUER, the provider whose tokens to accept",
        ))?;
        let provider = problems.take(Provider::new(issuer));
        if settings.mcp_public_url.is_none() {
            problems.add("MCP_OAUTH_ISSUER needs MCP_PUBLIC_URL, the address that clients use: tokens are issued for it");
        }
        let public_url = Url::parse(layout.public_url?).ok().filter(is_secure);
        let public_url = problems.take(public_url.ok_or(
            "MCP_PUBLIC_URL must start with https:// when OAuth is on, unless it is on loopback",
        ))?;
        let scopes = problems.take(Scopes::new(oauth))?;
        let resources = Resources::new(&public_url, layout);
        let ttl = Duration::from_secs(oauth.mcp_oauth_keys_ttl_secs.into());
        Some(Self {
            issuer: issuer.to_owned(),
            rules: Rules::new(oauth, scopes, resources),
            keys: KeyCache::new(provider?, ttl),
            verified: Verified::default(),
        })
    }

    pub fn document_path(&self, domain: Option<&str>) -> String {
        self.rules.resources.document_path(domain)
    }

    /// An endpoint, as RFC 9728 describes it to OAuth clients.
    pub fn document_at(&self, path: &str) -> Option<String> {
        let endpoint = self.rules.resources.described_at(path)?;
        let mut document = json!({
            "resource": self.rules.resources.url_of(endpoint.domain.as_deref()),
            "authorization_servers": [self.issuer],
            "bearer_methods_supported": ["header"],
        });
        let scopes = self.usual_scopes(&endpoint);
        if !scopes.is_empty() {
            document["scopes_supported"] = scopes.into();
        }
        Some(document.to_string())
    }

    /// For a challenge: the URL of the endpoint's document, and the scopes to ask for.
    pub fn directions_to(&self, endpoint: &Endpoint) -> (String, String) {
        let url = self
            .rules
            .resources
            .document_url(endpoint.domain.as_deref());
        (url, self.usual_scopes(endpoint).join(" "))
    }

    /// All of them: lists hide a tool from a caller without its scope, so it would never ask for more.
    fn usual_scopes(&self, endpoint: &Endpoint) -> Vec<String> {
        self.rules.scopes.to_advertise(needed_scopes(endpoint))
    }

    pub fn warm_up(&self) {
        self.keys.refresh_in_background();
    }

    pub async fn verify(&self, token: &[u8]) -> Result<Visitor, Rejection> {
        let (claims, keys) = self.signed_claims(&Token::parse(token)?).await?;
        let visitor = self.rules.admit(claims).map_err(Rejection::Invalid)?;
        self.verified.keep(token, keys, &visitor.caller);
        Ok(visitor)
    }

    /// What [`verify`](Self::verify) would say of a token that it has accepted before.
    pub fn recall(&self, token: &[u8]) -> Option<Visitor> {
        let caller = self.verified.find(token, &self.keys.fresh()?)?;
        // A refresh may have changed what its audiences name.
        let only = self.rules.endpoints(caller.claims()?).ok()?;
        Some(Visitor { caller, only })
    }

    pub fn scopes_to_ask_for(&self, caller: &Caller, missing: &str) -> Option<String> {
        self.rules.scopes.to_ask_for(caller, missing)
    }

    /// Fails if the provider's keys cannot be had. Otherwise gives what may keep clients out.
    pub async fn check_provider(&self) -> anyhow::Result<Vec<&'static str>> {
        let provider = &self.keys.provider;
        provider.keys().await?;
        Ok(advice::on_metadata(&provider.metadata_for_clients().await?))
    }

    /// The verdict is that of [`verify`](Self::verify). Unverified claims only add advice.
    pub async fn explain(&self, token: &str) -> Result<Vec<String>, Vec<String>> {
        let why = match self.verify(token.as_bytes()).await {
            Ok(visitor) => return Ok(advice::on_acceptance(&self.rules, &visitor)),
            Err(Rejection::Invalid(why)) => why,
            Err(_) => "The provider's keys cannot be fetched; the log says why.",
        };
        let Ok(token) = jsonwebtoken::dangerous::insecure_decode::<Claims>(token) else {
            return Err(vec![format!(
                "{why} The provider must issue access tokens as JWTs, and not opaque or encrypted ones."
            )]);
        };
        let mut findings = advice::on_refusal(&self.rules, &token.claims);
        if let Some(issuer) = token.claims.text("iss").filter(|iss| *iss != self.issuer) {
            findings.insert(0, format!("The token's issuer is not MCP_OAUTH_ISSUER. If it is your provider, set MCP_OAUTH_ISSUER={issuer}"));
        } else if !findings.iter().any(|finding| finding.starts_with(why)) {
            findings.insert(0, why.to_owned());
        }
        Err(findings)
    }

    /// Also returns the keys, one of which signed it.
    async fn signed_claims(&self, token: &Token<'_>) -> Result<(Claims, Keys), Rejection> {
        let verify = |keys: Keys| {
            Some(
                token
                    .verify(&keys, &self.issuer)?
                    .map(|claims| (claims, keys)),
            )
        };
        if let Some(verdict) = verify(self.keys.current().await?) {
            return verdict;
        }
        // The provider may have begun to sign with a new key.
        verify(self.keys.after_a_miss().await?).unwrap_or(Err(Rejection::Invalid(
            "The token is not signed with a key of the provider.",
        )))
    }
}
