//! Which tokens to accept, and how to read them.

use schemars::JsonSchema;
use serde::Deserialize;
use toolrack_core::Secret;

const DEFAULT_SUBJECT_CLAIM: &str = "sub";

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct OAuthSettings {
    /// The OAuth provider whose tokens to accept, exactly as in their iss claim.
    pub mcp_oauth_issuer: Option<String>,
    /// One audience for every domain. Unset, a token must be for its endpoint's public URL.
    pub mcp_oauth_audience: Option<String>,
    /// The only clients whose tokens to accept, separated by commas. Their tokens need no audience.
    pub mcp_oauth_client_ids: Option<String>,
    /// The scopes that clients are told to ask the provider for, separated by spaces. Unset, those
    /// that the endpoint's tools need.
    pub mcp_oauth_scopes: Option<String>,
    /// What the provider puts before a tool's scope, such as `https://mcp.example.com/`.
    pub mcp_oauth_scope_prefix: Option<String>,
    /// The claims that hold a token's scopes, separated by commas. Unset, scope, or else scp, or
    /// else roles.
    pub mcp_oauth_scope_claims: Option<String>,
    /// The scopes that everyone with a token holds, separated by spaces.
    pub mcp_oauth_granted_scopes: Option<String>,
    /// The claim that names the user, and never changes.
    pub mcp_oauth_subject_claim: String,
    /// The claim that names the user's organisation. A token without it is refused.
    pub mcp_oauth_tenant_claim: Option<String>,
    /// How long to use the provider's signing keys before fetching them again, in seconds.
    #[schemars(range(min = 1, max = 86_400))]
    pub mcp_oauth_keys_ttl_secs: u32,
    /// This server's client id at the provider. With it, the provider is asked about each token, so
    /// tokens may be opaque.
    pub mcp_oauth_introspection_id: Option<String>,
    /// That client's secret.
    pub mcp_oauth_introspection_secret: Option<Secret>,
    /// How long to use the provider's answer about a token before asking again, in seconds.
    #[schemars(range(min = 1, max = 3600))]
    pub mcp_oauth_introspection_ttl_secs: u32,
}

impl OAuthSettings {
    /// Whether any setting shows that the operator wants tokens to be checked.
    pub fn is_enabled(&self) -> bool {
        let texts = [
            &self.mcp_oauth_issuer,
            &self.mcp_oauth_audience,
            &self.mcp_oauth_client_ids,
            &self.mcp_oauth_scopes,
            &self.mcp_oauth_scope_prefix,
            &self.mcp_oauth_scope_claims,
            &self.mcp_oauth_granted_scopes,
            &self.mcp_oauth_tenant_claim,
            &self.mcp_oauth_introspection_id,
        ];
        texts.iter().any(|text| text.is_some())
            || self.mcp_oauth_introspection_secret.is_some()
            || self.mcp_oauth_subject_claim != DEFAULT_SUBJECT_CLAIM
    }
}

impl Default for OAuthSettings {
    fn default() -> Self {
        Self {
            mcp_oauth_issuer: None,
            mcp_oauth_audience: None,
            mcp_oauth_client_ids: None,
            mcp_oauth_scopes: None,
            mcp_oauth_scope_prefix: None,
            mcp_oauth_scope_claims: None,
            mcp_oauth_granted_scopes: None,
            mcp_oauth_subject_claim: DEFAULT_SUBJECT_CLAIM.to_owned(),
            mcp_oauth_tenant_claim: None,
            mcp_oauth_keys_ttl_secs: 600,
            mcp_oauth_introspection_id: None,
            mcp_oauth_introspection_secret: None,
            mcp_oauth_introspection_ttl_secs: 60,
        }
    }
}
