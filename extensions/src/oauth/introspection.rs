//! Asks the provider about a token, as RFC 7662 says.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use http::{StatusCode, header};
use reqwest::Url;
use serde_json::Value;
use tokio::sync::OnceCell;
use toolrack_core::{Secret, extension::Claims, platform::timeout};
use url::form_urlencoded;

use super::provider::{Provider, read_json};

/// For discovery and the answer together. It is short because requests are waiting.
const INTROSPECTION_TIMEOUT: Duration = Duration::from_secs(5);
/// The claims in which providers say what kind of token it is.
const KIND_CLAIMS: [&str; 3] = ["token_type", "token_use", "typ"];

pub(super) struct Introspection {
    pub provider: Provider,
    client_id: String,
    client_secret: Secret,
    endpoint: OnceCell<Url>,
}

impl Introspection {
    pub fn new(provider: Provider, client_id: &str, client_secret: &Secret) -> Self {
        Self {
            provider,
            client_id: client_id.to_owned(),
            client_secret: client_secret.clone(),
            endpoint: OnceCell::new(),
        }
    }

    /// The token's claims, or `None` if it is not active.
    pub async fn claims_of(&self, token: &str) -> anyhow::Result<Option<Claims>> {
        let answer = timeout(INTROSPECTION_TIMEOUT, self.ask(token)).await;
        answer.map_err(|_| anyhow!("no answer within {INTROSPECTION_TIMEOUT:?}"))?
    }

    async fn ask(&self, token: &str) -> anyhow::Result<Option<Claims>> {
        let discover = || self.provider.discover("introspection_endpoint");
        let url = self.endpoint.get_or_try_init(discover).await?;
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("token", token)
            .append_pair("token_type_hint", "access_token")
            .finish();
        // RFC 6749 has both parts form-encoded before they are joined.
        let [id, secret] = [&self.client_id, self.client_secret.expose()]
            .map(|part| form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>());
        let request = (self.provider.client.post(url.clone()))
            .basic_auth(id, Some(secret))
            .header(header::ACCEPT, "application/json")
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        let response = request.body(form).send().await?;
        let status = response.status();
        // It is read as any JSON, since the error for a wrong type would quote the answer.
        let answer = read_json::<Value>(url, response).await;
        let error = answer.as_ref().ok().and_then(|it| it["error"].as_str());
        if error == Some("unsupported_token_type") {
            return Ok(None);
        }
        ensure!(
            status != StatusCode::UNAUTHORIZED && error != Some("invalid_client"),
            "{url} refuses MCP_OAUTH_INTROSPECTION_ID and MCP_OAUTH_INTROSPECTION_SECRET"
        );
        ensure!(status.is_success(), "{url} answered {status}");
        let answer = answer?;
        let is_active = answer["active"].as_bool();
        if !is_active.with_context(|| format!("{url} does not say whether a token is active"))? {
            return Ok(None);
        }
        let mut claims: Claims = serde_json::from_value(answer)?;
        // Tools and the store see the claims, and some providers repeat the token among them.
        claims.0.retain(|_, claim| claim != token);
        Ok(Some(claims))
    }
}

/// Refuses an active token that is no bearer's access token of this issuer. A provider answers for
/// its refresh tokens too, whatever the hint.
pub(super) fn check_claims(claims: &Claims, issuer: &str) -> Result<(), &'static str> {
    if claims.get("iss").is_some_and(|named| named != issuer) {
        return Err("The token's issuer is not MCP_OAUTH_ISSUER.");
    }
    let mut kinds = KIND_CLAIMS.iter().flat_map(|name| claims.strings(name));
    if kinds.any(|kind| kind.to_ascii_lowercase().starts_with("refresh")) {
        return Err("This is a refresh token. Send the access token.");
    }
    if claims.get("cnf").is_some() {
        return Err("The token is bound to a key, and this server takes only bearer tokens.");
    }
    Ok(())
}
