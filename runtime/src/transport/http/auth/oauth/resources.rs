//! Each endpoint's public URL, which is its audience, and its RFC 9728 document.

use std::{collections::BTreeSet, iter};

use reqwest::Url;
use serde_json::json;

use super::scopes::Scopes;
use crate::transport::http::{
    auth::{Layout, Resource},
    paths::route_of,
};

const WELL_KNOWN: &str = "/.well-known/oauth-protected-resource";

pub(super) struct Resources {
    pub all: Vec<Resource>,
    /// In the same order.
    urls: Vec<String>,
    needed: Vec<Vec<String>>,
}

impl Resources {
    pub fn new(public_url: &Url, layout: &Layout<'_>, issuer: &str, scopes: &Scopes) -> Self {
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
            let needed = layout.needed_scopes(domain);
            // All of them: lists hide a tool from a caller without its scope, so it would never ask
            // for more.
            let scopes = scopes.to_advertise(needed.iter().copied());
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
            (
                resource,
                url,
                needed.into_iter().map(str::to_owned).collect(),
            )
        });
        let (all, urls, needed) = described.collect();
        Self { all, urls, needed }
    }

    pub fn url_of(&self, domain: Option<&str>) -> &str {
        let index = self
            .all
            .iter()
            .position(|resource| resource.domain.as_deref() == domain);
        &self.urls[index.unwrap_or_default()]
    }

    /// The scopes of the tools on some of the endpoints.
    pub fn needed_scopes(&self, on: impl Fn(Option<&str>) -> bool) -> BTreeSet<&str> {
        let chosen = self
            .all
            .iter()
            .zip(&self.needed)
            .filter(|(resource, _)| on(resource.domain.as_deref()));
        chosen
            .flat_map(|(_, needed)| needed)
            .map(String::as_str)
            .collect()
    }

    /// The host's letter case, a usual port and a trailing slash make no difference.
    pub fn at(&self, audience: &str) -> Option<&Resource> {
        let audience = Url::parse(audience).ok()?;
        let audience = audience.as_str().trim_end_matches('/');
        Some(&self.all[self.urls.iter().position(|url| url == audience)?])
    }
}
