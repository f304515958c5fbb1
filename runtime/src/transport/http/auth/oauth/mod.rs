//! The OAuth resource server: it accepts the JWT access tokens of one provider, and issues none.

mod key_cache;
mod provider;
mod resources;
mod token;

use std::{sync::Arc, time::Duration};

use reqwest::Url;

use self::{
    key_cache::KeyCache,
    provider::{Provider, is_secure},
    resources::Resources,
    token::{Claims, Token},
};
use super::{Layout, OTHER_AUDIENCE, Rejection, Resource, Visitor};
use crate::settings::{HttpSettings, StartupError};

pub(super) struct OAuth {
    issuer: String,
    fixed_audience: Option<String>,
    resources: Resources,
    keys: Arc<KeyCache>,
}

impl OAuth {
    pub fn new(
        settings: &HttpSettings,
        layout: &Layout<'_>,
        problems: &mut StartupError,
    ) -> Option<Self> {
        let issuer = problems.take(settings.mcp_oauth_issuer.as_deref().ok_or(
            "MCP_OAUTH_AUDIENCE and MCP_OAUTH_SCOPES need MCP_OAUTH_ISSUER, the provider whose tokens to accept",
        ))?;
        let provider = problems.take(Provider::new(issuer));
        if settings.mcp_public_url.is_none() {
            problems.add("MCP_OAUTH_ISSUER needs MCP_PUBLIC_URL, the address that clients use: tokens are issued for it");
        }
        let public_url = Url::parse(layout.public_url?).ok().filter(is_secure);
        let public_url = problems.take(public_url.ok_or(
            "MCP_PUBLIC_URL must start with https:// when OAuth is on, unless it is on loopback",
        ))?;
        let scopes = settings.mcp_oauth_scopes.as_deref();
        let resources = problems.take(Resources::new(&public_url, layout, issuer, scopes))?;
        let ttl = Duration::from_secs(settings.mcp_oauth_keys_ttl_secs.into());
        Some(Self {
            issuer: issuer.to_owned(),
            fixed_audience: settings.mcp_oauth_audience.clone(),
            resources,
            keys: KeyCache::new(provider?, ttl),
        })
    }

    pub fn resources(&self) -> &[Resource] {
        &self.resources.all
    }

    pub fn warm_up(&self) {
        self.keys.refresh_in_background();
    }

    pub async fn verify(&self, token: &[u8]) -> Result<Visitor, Rejection> {
        let claims = self.signed_claims(&Token::parse(token)?).await?;
        let only = match &self.fixed_audience {
            Some(fixed) if claims.audiences().any(|audience| audience == fixed) => None,
            Some(_) => {
                return Err(Rejection::Invalid(
                    "The token's audience is not MCP_OAUTH_AUDIENCE.",
                ));
            }
            None => {
                let named = claims.audiences().filter_map(|url| self.resources.at(url));
                let named: Vec<_> = named.map(|resource| resource.domain.clone()).collect();
                if named.is_empty() {
                    return Err(OTHER_AUDIENCE);
                }
                Some(named)
            }
        };
        Ok(Visitor {
            caller: claims.caller()?,
            only,
        })
    }

    async fn signed_claims(&self, token: &Token<'_>) -> Result<Claims, Rejection> {
        if let Some(verdict) = token.verify(&self.keys.current().await?, &self.issuer) {
            return verdict;
        }
        // The provider may have begun to sign with a new key.
        let verdict = token.verify(&self.keys.after_a_miss().await?, &self.issuer);
        verdict.unwrap_or(Err(Rejection::Invalid(
            "The token is not signed with a key of the provider.",
        )))
    }
}
