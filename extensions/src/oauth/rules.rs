//! Whether a signed token is meant for this server, and who it names.

use toolrack_core::{
    Caller,
    extension::{Audience, Claims, ServerHandle},
};

use super::{
    resources::Resources,
    scopes::{Scopes, has_scopes, words},
    settings::OAuthSettings,
};

const OTHER_AUDIENCE: &str = "The token's audience is not this endpoint. If the provider cannot issue a token for each URL, set MCP_OAUTH_AUDIENCE.";
/// The claims in which providers name the client. The first is the standard one, from RFC 9068.
const CLIENT_CLAIMS: [&str; 4] = ["client_id", "azp", "appid", "cid"];

pub(super) struct Rules {
    pub issuer: String,
    fixed_audience: Option<String>,
    client_ids: Vec<String>,
    subject_claim: String,
    tenant_claim: Option<String>,
    pub scopes: Scopes,
    pub resources: Resources,
}

/// The error says why the token, or a setting, is refused.
type Verdict<T> = Result<T, &'static str>;

impl Rules {
    pub fn new(issuer: &str, settings: &OAuthSettings, server: &ServerHandle) -> Verdict<Self> {
        Ok(Self {
            issuer: issuer.to_owned(),
            fixed_audience: settings.mcp_oauth_audience.clone(),
            client_ids: words(&settings.mcp_oauth_client_ids),
            subject_claim: settings.mcp_oauth_subject_claim.clone(),
            tenant_claim: settings.mcp_oauth_tenant_claim.clone(),
            resources: Resources::new(server)?,
            scopes: Scopes::new(settings)?,
        })
    }

    pub fn caller_of(&self, claims: Claims) -> Verdict<Caller> {
        self.check_kind(&claims)?;
        self.check_client(&claims)?;
        let audience = self.audience(&claims)?;
        let mut caller = Caller::authenticated("oauth", &self.subject(&claims)?)
            .with_scopes(self.scopes.held(&claims));
        if let Some(tenant) = self.tenant(&claims)? {
            caller = caller.with_tenant(tenant);
        }
        if let Some(audience) = audience {
            caller = caller.with_value(audience);
        }
        Ok(caller.with_claims(claims))
    }

    /// Refuses an ID token, which tells a client who signed in and grants nothing. Its audience is that
    /// client's id, which may also be ours. No one claim marks it at every provider.
    pub fn check_kind(&self, claims: &Claims) -> Verdict<()> {
        let has_any = |names: &[&str]| names.iter().any(|name| claims.get(name).is_some());
        let mut kinds = claims.strings("token_use").chain(claims.strings("typ"));
        let is_marked_as_id = kinds.any(|kind| kind.eq_ignore_ascii_case("id"));
        // An access token with these claims names the client that it was issued to.
        let lacks_a_client =
            self.fixed_audience.is_some() && has_any(&["roles", "tid"]) && !has_any(&CLIENT_CLAIMS);
        let looks_like_id =
            !has_scopes(claims) && (has_any(&["nonce", "at_hash", "c_hash"]) || lacks_a_client);
        if is_marked_as_id || looks_like_id {
            return Err("This is an ID token. Send the access token.");
        }
        Ok(())
    }

    pub fn check_client(&self, claims: &Claims) -> Verdict<()> {
        let is_listed = client_of(claims).is_some_and(|id| self.client_ids.contains(&id));
        if !self.client_ids.is_empty() && !is_listed {
            return Err("The token's client is not in MCP_OAUTH_CLIENT_IDS.");
        }
        Ok(())
    }

    /// The endpoints that the token is for, or `None` if it is for all of them.
    pub fn audience(&self, claims: &Claims) -> Verdict<Option<Audience>> {
        let mut audiences = claims.strings("aud");
        match &self.fixed_audience {
            Some(fixed) if audiences.any(|audience| audience == fixed) => Ok(None),
            Some(_) => Err("The token's audience is not MCP_OAUTH_AUDIENCE."),
            // Even a listed client's token is refused if it was issued for some other API.
            None if claims.get("aud").is_some() => {
                let domains = audiences.filter_map(|url| self.resources.domain_at(url));
                let domains: Vec<_> = domains.collect();
                let server = &self.resources.server;
                if !(domains.iter()).any(|domain| server.endpoint(domain.as_deref()).is_some()) {
                    return Err(OTHER_AUDIENCE);
                }
                let reason = OTHER_AUDIENCE;
                Ok(Some(Audience { domains, reason }))
            }
            None if self.client_ids.is_empty() => Err(
                "The token has no audience. If the provider writes none, set MCP_OAUTH_CLIENT_IDS.",
            ),
            None => Ok(None),
        }
    }

    pub fn subject(&self, claims: &Claims) -> Verdict<String> {
        let subject = claims.text(&self.subject_claim);
        subject.ok_or("The token has no subject in the claim that MCP_OAUTH_SUBJECT_CLAIM names.")
    }

    pub fn tenant(&self, claims: &Claims) -> Verdict<Option<String>> {
        let tenant = self.tenant_claim.as_ref().map(|name| {
            let tenant = claims.text(name);
            tenant.ok_or("The token has no tenant in the claim that MCP_OAUTH_TENANT_CLAIM names.")
        });
        tenant.transpose()
    }
}

pub(super) fn client_of(claims: &Claims) -> Option<String> {
    CLIENT_CLAIMS.iter().find_map(|name| claims.text(name))
}
