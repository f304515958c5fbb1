//! Whether a signed token is meant for this server, and who it names.

use toolrack_core::{Caller, internal::Claims};

use super::{
    resources::Resources,
    scopes::{Scopes, has_scopes, words},
};
use crate::{
    settings::OAuthSettings,
    transport::http::auth::visitor::{OTHER_AUDIENCE, Visitor},
};

/// RFC 9068's name comes first.
const CLIENT_CLAIMS: [&str; 4] = ["client_id", "azp", "appid", "cid"];

pub(super) struct Rules {
    fixed_audience: Option<String>,
    client_ids: Vec<String>,
    subject_claim: String,
    tenant_claim: Option<String>,
    pub scopes: Scopes,
    pub resources: Resources,
}

/// Why the token is refused.
type Verdict<T> = Result<T, &'static str>;

impl Rules {
    pub fn new(settings: &OAuthSettings, scopes: Scopes, resources: Resources) -> Self {
        Self {
            fixed_audience: settings.mcp_oauth_audience.clone(),
            client_ids: words(&settings.mcp_oauth_client_ids),
            subject_claim: settings.mcp_oauth_subject_claim.clone(),
            tenant_claim: settings.mcp_oauth_tenant_claim.clone(),
            scopes,
            resources,
        }
    }

    pub fn admit(&self, claims: Claims) -> Verdict<Visitor> {
        self.check_kind(&claims)?;
        self.check_client(&claims)?;
        let only = self.endpoints(&claims)?;
        let mut caller = Caller::authenticated("oauth", &self.subject(&claims)?)
            .with_scopes(self.scopes.held(&claims));
        if let Some(tenant) = self.tenant(&claims)? {
            caller = caller.with_tenant(tenant);
        }
        Ok(Visitor {
            caller: caller.with_claims(claims),
            only,
        })
    }

    /// An ID token tells a client who signed in, and grants nothing. Its audience is that client's
    /// id, which may also be ours. No one claim marks it at every provider.
    pub fn check_kind(&self, claims: &Claims) -> Verdict<()> {
        let has_any = |names: &[&str]| names.iter().any(|name| claims.get(name).is_some());
        let says_so = ["token_use", "typ"].iter().any(|name| {
            claims
                .strings(name)
                .any(|kind| kind.eq_ignore_ascii_case("id"))
        });
        // An access token with these claims names the client that it was issued to.
        let lacks_a_client =
            self.fixed_audience.is_some() && has_any(&["roles", "tid"]) && !has_any(&CLIENT_CLAIMS);
        let looks_so =
            !has_scopes(claims) && (has_any(&["nonce", "at_hash", "c_hash"]) || lacks_a_client);
        match says_so || looks_so {
            true => Err("This is an ID token. Send the access token."),
            false => Ok(()),
        }
    }

    pub fn check_client(&self, claims: &Claims) -> Verdict<()> {
        let is_listed = || client_of(claims).is_some_and(|id| self.client_ids.contains(&id));
        match self.client_ids.is_empty() || is_listed() {
            true => Ok(()),
            false => Err("The token's client is not in MCP_OAUTH_CLIENT_IDS."),
        }
    }

    /// The endpoints that the token opens, by domain. `None` is all of them.
    pub fn endpoints(&self, claims: &Claims) -> Verdict<Option<Vec<Option<String>>>> {
        let mut audiences = claims.strings("aud");
        match &self.fixed_audience {
            Some(fixed) if audiences.any(|audience| audience == fixed) => Ok(None),
            Some(_) => Err("The token's audience is not MCP_OAUTH_AUDIENCE."),
            // A listed client's token for some other API is still not for us.
            None if claims.get("aud").is_some() => {
                let named = audiences.filter_map(|url| self.resources.at(url));
                let named: Vec<_> = named.map(|endpoint| endpoint.domain.clone()).collect();
                match named.is_empty() {
                    true => Err(OTHER_AUDIENCE),
                    false => Ok(Some(named)),
                }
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
