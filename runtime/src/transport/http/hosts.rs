//! The Host and Origin checks, which keep other sites' pages away from the server.

use http::{HeaderMap, Uri, header, request::Parts, uri::Authority};
use toolrack_core::{StartupError, internal::split_list, util::is_loopback_host};

use super::paths::is_plain_path;
use crate::settings::HttpSettings;

/// The servers of hosted clients send these as their `Origin`. Unless they are allowed, such a client
/// gets a 403 and never the 401 that starts its sign-in. Only an exposed server allows them, since on
/// any other their pages could act as the local user.
const HOSTED_CLIENTS: [&str; 4] = [
    "https://claude.ai",
    "https://claude.com",
    "https://chatgpt.com",
    "https://chat.openai.com",
];

pub(super) struct HostPolicy {
    /// The allowed hosts besides loopback, or `None` if any host is allowed.
    hosts: Option<Vec<String>>,
    origins: Vec<Origin>,
}

#[derive(PartialEq)]
struct Origin {
    scheme: String,
    host: String,
    port: Option<u16>,
}

impl HostPolicy {
    pub fn new(
        settings: &HttpSettings,
        on_loopback: bool,
        is_exposed: bool,
        problems: &mut StartupError,
    ) -> Self {
        let mut hosts = Vec::new();
        let mut origins = Vec::new();
        if let Some(url) = &settings.mcp_public_url
            && let Some(origin) = problems.take(public_origin(url.trim_end_matches('/')))
        {
            hosts.push(origin.host.clone());
            origins.push(origin);
        }
        for host in split_list(settings.mcp_allowed_hosts.as_deref()) {
            let parsed = Authority::try_from(host).ok();
            let parsed = parsed.filter(|_| !host.contains(['*', '@']));
            let parsed = parsed.ok_or("MCP_ALLOWED_HOSTS must list host names, such as mcp.example.com, with no scheme and no wildcard");
            hosts.extend(problems.take(parsed).map(|it| it.host().to_owned()));
        }
        for origin in split_list(settings.mcp_allowed_origins.as_deref()) {
            let parsed = Origin::parse(origin).ok_or("MCP_ALLOWED_ORIGINS must list origins, such as https://app.example.com, with no wildcard");
            origins.extend(problems.take(parsed));
        }
        if is_exposed {
            origins.extend(HOSTED_CLIENTS.into_iter().filter_map(Origin::parse));
        }
        Self {
            hosts: (on_loopback || !hosts.is_empty()).then_some(hosts),
            origins,
        }
    }

    pub fn check(&self, head: &Parts, check_host: bool) -> Result<(), &'static str> {
        let host = match head.headers.get(header::HOST) {
            Some(host) => Some(host.to_str().unwrap_or_default()),
            None => head.uri.authority().map(Authority::as_str),
        };
        // The check guards against browsers, which always name a host. So a request without one passes.
        let host_is_listed = host.is_none_or(|host| self.lists_host(host));
        if check_host && self.hosts.is_some() && !host_is_listed {
            return Err(
                "This Host is not allowed. Set MCP_PUBLIC_URL to the address that clients use, or add the name to MCP_ALLOWED_HOSTS.",
            );
        }
        if !self.allows_origins(&head.headers, host.filter(|_| host_is_listed)) {
            return Err(
                "This Origin is not allowed. Add it to MCP_ALLOWED_ORIGINS, or set MCP_PUBLIC_URL if it is the server's own address.",
            );
        }
        Ok(())
    }

    fn lists_host(&self, authority: &str) -> bool {
        let before_port = authority.trim_end_matches(|c: char| c.is_ascii_digit());
        let name = before_port.strip_suffix(':').unwrap_or(authority);
        let mut listed = self.hosts.iter().flatten();
        is_loopback_host(name) || listed.any(|host| host.eq_ignore_ascii_case(name))
    }

    /// A page that we served ourselves, under a listed host, is allowed too.
    fn allows_origins(&self, headers: &HeaderMap, listed_host: Option<&str>) -> bool {
        headers.get_all(header::ORIGIN).iter().all(|origin| {
            let text = origin.to_str().unwrap_or_default();
            let is_ours = text
                .split_once("://")
                .zip(listed_host)
                .is_some_and(|((_, authority), host)| authority.eq_ignore_ascii_case(host));
            is_ours
                || Origin::parse(text).is_some_and(|origin| {
                    is_loopback_host(&origin.host) || self.origins.contains(&origin)
                })
        })
    }
}

impl Origin {
    fn parse(text: &str) -> Option<Self> {
        let uri: Uri = text.parse().ok().filter(|_| !text.contains(['*', '@']))?;
        let scheme = uri.scheme_str()?.to_ascii_lowercase();
        let default_port = match scheme.as_str() {
            "http" => Some(80),
            "https" => Some(443),
            _ => None,
        };
        Some(Self {
            host: uri.host()?.to_ascii_lowercase(),
            port: uri.port_u16().or(default_port),
            scheme,
        })
    }
}

fn public_origin(url: &str) -> Result<Origin, &'static str> {
    let origin =
        Origin::parse(url).filter(|origin| matches!(origin.scheme.as_str(), "http" | "https"));
    match origin {
        Some(_) if url.ends_with("/mcp") && !url.ends_with("//mcp") => Err(
            "MCP_PUBLIC_URL must be the server's address without a route: leave out /mcp and the domain",
        ),
        Some(origin)
            if !url.contains(['?', '#']) && url.splitn(4, '/').nth(3).is_none_or(is_plain_path) =>
        {
            Ok(origin)
        }
        _ => Err("MCP_PUBLIC_URL must be an address such as https://mcp.example.com"),
    }
}
