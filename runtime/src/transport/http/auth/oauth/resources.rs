//! Each endpoint's public URL, which is its audience, and its RFC 9728 document.

use std::iter;

use reqwest::Url;
use serde_json::json;

use crate::transport::http::{
    auth::{Layout, Resource},
    paths::route_of,
};

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

pub(super) struct Resources {
    pub all: Vec<Resource>,
    /// In the same order.
    urls: Vec<String>,
}

impl Resources {
    pub fn new(
        public_url: &Url,
        layout: &Layout<'_>,
        issuer: &str,
        scopes: Option<&str>,
    ) -> Result<Self, &'static str> {
        if scopes.is_some_and(|scopes| !scopes.is_ascii() || scopes.contains(['"', '\\'])) {
            return Err("MCP_OAUTH_SCOPES must list scopes, separated by spaces");
        }
        let origin = public_url.origin().ascii_serialization();
        // What a proxy strips. The public URL may or may not spell out the base path.
        let prefix = public_url.path().trim_end_matches('/');
        let prefix = prefix.strip_suffix(layout.base_path).unwrap_or(prefix);

        let domains = layout
            .catalog
            .domains
            .iter()
            .map(|domain| Some(domain.name()));
        let described = iter::once(None).chain(domains).map(|domain| {
            let path = format!("{prefix}{}", route_of(layout.base_path, domain));
            let url = format!("{origin}{path}");
            let scopes: Vec<_> = match scopes {
                Some(scopes) => scopes
                    .split([' ', ','])
                    .filter(|scope| !scope.is_empty())
                    .collect(),
                // All of them: lists hide a tool from a caller without its scope, so it would never
                // ask for more.
                None => layout.needed_scopes(domain).into_iter().collect(),
            };
            let mut document = json!({
                "resource": url,
                "authorization_servers": [issuer],
                "bearer_methods_supported": ["header"],
            });
            if !scopes.is_empty() {
                document["scopes_supported"] = json!(scopes);
            }
            let resource = Resource {
                domain: domain.map(str::to_owned),
                scopes: scopes.join(" "),
                document_url: format!("{origin}{WELL_KNOWN}{path}"),
                document_path: format!("{WELL_KNOWN}{path}"),
                document: document.to_string().into(),
            };
            (resource, url)
        });
        let (all, urls) = described.unzip();
        Ok(Self { all, urls })
    }

    /// The host's letter case, a usual port and a trailing slash make no difference.
    pub fn at(&self, audience: &str) -> Option<&Resource> {
        let audience = Url::parse(audience).ok()?;
        let audience = audience.as_str().trim_end_matches('/');
        Some(&self.all[self.urls.iter().position(|url| url == audience)?])
    }
}
