//! Each endpoint's public URL, which is its audience, and where its RFC 9728 document is.

use reqwest::Url;
use toolrack_core::{
    extension::{Challenge, Denial, Endpoint, ServerHandle},
    util::endpoint_path,
};

use super::provider::is_secure;

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

pub(crate) struct Resources {
    pub server: ServerHandle,
    origin: String,
    /// The base path as clients see it, which includes any prefix that a proxy strips.
    pub public_base: String,
}

impl Resources {
    pub fn new(server: &ServerHandle) -> Result<Self, &'static str> {
        let url = server.public_url().ok_or(
            "MCP_OAUTH_ISSUER needs MCP_PUBLIC_URL, the address that clients use: tokens are issued for it",
        )?;
        let url = Url::parse(url).ok().filter(is_secure).ok_or(
            "MCP_PUBLIC_URL must start with https:// when OAuth is on, unless it is on loopback",
        )?;
        // The public URL may or may not spell out the base path.
        let prefix = url.path().trim_end_matches('/');
        let prefix = prefix.strip_suffix(server.base_path()).unwrap_or(prefix);
        Ok(Self {
            server: server.clone(),
            origin: url.origin().ascii_serialization(),
            public_base: format!("{prefix}{}", server.base_path()),
        })
    }

    /// What the routes are under, without a trailing slash.
    #[cfg(feature = "sign-in")]
    pub fn base_url(&self) -> String {
        self.origin.clone() + &self.public_base
    }

    pub fn url_of(&self, domain: Option<&str>) -> String {
        self.origin.clone() + &endpoint_path(&self.public_base, domain)
    }

    pub fn document_path(&self, domain: Option<&str>) -> String {
        format!("{WELL_KNOWN}{}", endpoint_path(&self.public_base, domain))
    }

    pub fn document_url(&self, endpoint: &Endpoint) -> String {
        self.origin.clone() + &self.document_path(endpoint.domain.as_deref())
    }

    /// Tells a client where the endpoint's document is, and to ask for `scope` unless that is empty.
    pub fn challenge(&self, denial: &Denial<'_>, scope: &str) -> Challenge {
        Challenge::new("Bearer")
            .with_error(denial)
            .with("resource_metadata", &*self.document_url(denial.endpoint))
            .with("scope", (!scope.is_empty()).then_some(scope))
    }

    /// The reverse of [`url_of`](Self::url_of), whether or not that domain is served now. The host's
    /// letter case, a default port and a trailing slash make no difference.
    pub fn domain_at(&self, audience: &str) -> Option<Option<String>> {
        let url = Url::parse(audience).ok()?;
        let url = url.as_str().trim_end_matches('/');
        let mut candidates = [None, url.rsplit('/').nth(1)].into_iter();
        let domain = candidates.find(|&domain| self.url_of(domain) == url)?;
        Some(domain.map(str::to_owned))
    }
}
