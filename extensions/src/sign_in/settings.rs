//! Which provider people sign in with, and who may.

use schemars::JsonSchema;
use serde::Deserialize;
use toolrack_core::Secret;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct SignInSettings {
    /// Who people sign in with: github, google, entra:TENANT_ID, or an OpenID Connect issuer's URL.
    pub mcp_sign_in: Option<String>,
    /// The origin of GitHub, Google or Entra if it is not the usual one, as with GitHub Enterprise.
    pub mcp_sign_in_provider_url: Option<String>,
    /// The app that you registered there, with the callback MCP_PUBLIC_URL/oauth/callback.
    pub mcp_sign_in_client_id: Option<String>,
    /// That app's secret.
    pub mcp_sign_in_client_secret: Option<Secret>,
    /// Who may sign in, separated by commas: user:ID, email:ADDRESS, domain:NAME, org:NAME, group:NAME
    /// or anyone. After each may come = and the scopes that it grants, separated by spaces.
    pub mcp_sign_in_allow: Option<String>,
    /// What tools need from the provider, separated by spaces. The scopes that identify the user and
    /// check the rules are always asked for.
    pub mcp_sign_in_scopes: Option<String>,
    /// Origins whose client metadata documents are fetched even from a private address, separated by
    /// commas.
    pub mcp_sign_in_trusted_origins: Option<String>,
}

impl SignInSettings {
    /// Whether any setting is given that only a provider uses.
    pub fn describes_provider(&self) -> bool {
        let texts = [
            &self.mcp_sign_in,
            &self.mcp_sign_in_provider_url,
            &self.mcp_sign_in_client_id,
            &self.mcp_sign_in_allow,
            &self.mcp_sign_in_scopes,
        ];
        texts.iter().any(|it| it.is_some()) || self.mcp_sign_in_client_secret.is_some()
    }
}
