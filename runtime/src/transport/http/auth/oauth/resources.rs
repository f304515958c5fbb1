//! Each endpoint's public URL, which is its audience, and where its RFC 9728 document is.

use std::sync::Arc;

use reqwest::Url;
use toolrack_core::{extension::Endpoint, internal::Registry};

use crate::transport::http::{
    auth::layout::Layout,
    paths::{Route, route_of},
};

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

pub(super) struct Resources {
    /// A refresh may add domains and scopes.
    pub registry: Arc<Registry>,
    origin: String,
    /// The base path, after whatever a proxy strips.
    public_base: String,
}

impl Resources {
    pub fn new(public_url: &Url, layout: &Layout<'_>) -> Self {
        // The public URL may or may not spell out the base path.
        let prefix = public_url.path().trim_end_matches('/');
        let prefix = prefix.strip_suffix(layout.base_path).unwrap_or(prefix);
        Self {
            registry: layout.registry.clone(),
            origin: public_url.origin().ascii_serialization(),
            public_base: format!("{prefix}{}", layout.base_path),
        }
    }

    pub fn url_of(&self, domain: Option<&str>) -> String {
        format!("{}{}", self.origin, route_of(&self.public_base, domain))
    }

    pub fn document_path(&self, domain: Option<&str>) -> String {
        format!("{WELL_KNOWN}{}", route_of(&self.public_base, domain))
    }

    pub fn document_url(&self, domain: Option<&str>) -> String {
        format!("{}{}", self.origin, self.document_path(domain))
    }

    pub fn described_at(&self, document_path: &str) -> Option<Arc<Endpoint>> {
        self.at_path(document_path.strip_prefix(WELL_KNOWN)?)
    }

    /// The host's letter case, a usual port and a trailing slash make no difference.
    pub fn at(&self, audience: &str) -> Option<Arc<Endpoint>> {
        // Whatever follows a longer origin starts with no slash, and so is no route.
        let find = |url: &str| self.at_path(url.strip_prefix(&self.origin)?.trim_end_matches('/'));
        // Every request comes here, and nearly every audience is written as we publish it.
        find(audience).or_else(|| find(Url::parse(audience).ok()?.as_str()))
    }

    fn at_path(&self, path: &str) -> Option<Arc<Endpoint>> {
        match Route::of(path, &self.public_base)? {
            Route::Mcp(domain) => self.registry.endpoint(domain),
            _ => None,
        }
    }
}
