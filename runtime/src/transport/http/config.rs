//! The HTTP settings, checked, and the rule that no server is open by accident.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    time::Duration,
};

use super::{
    auth::{Authenticator, Layout, LoginFn},
    rate::RateLimiter,
    site::Site,
};
use crate::{
    registry::{Manifest, find_domains},
    settings::{HttpSettings, StartupError, split_list},
};

#[derive(Clone, Copy)]
pub(crate) enum Placement {
    Listening,
    Embedded { local_only: bool },
}

pub(crate) struct Config {
    pub exposed: bool,
    pub public_domains: Vec<&'static str>,
    /// Empty, or `/` and segments with no trailing slash.
    pub(super) base_path: String,
    pub(super) addresses: Vec<SocketAddr>,
    pub(super) site: Site,
    pub(super) auth: Authenticator,
    pub(super) rate: RateLimiter,
    pub(super) max_connections: usize,
    pub(super) header_timeout: Duration,
    pub(super) idle_timeout: Duration,
    pub(super) body_timeout: Duration,
    pub(super) keep_alive: Duration,
}

impl Config {
    pub fn new(
        settings: &HttpSettings,
        placement: Placement,
        base_path: &str,
        login: Option<LoginFn>,
        manifest: &Manifest,
        problems: &mut StartupError,
    ) -> Self {
        let (addresses, on_loopback) = match placement {
            Placement::Embedded { local_only } => (Vec::new(), local_only),
            Placement::Listening => {
                let addresses = problems.take(resolve(settings)).unwrap_or_default();
                let on_loopback = addresses
                    .iter()
                    .all(|address| address.ip().to_canonical().is_loopback());
                (addresses, on_loopback)
            }
        };
        let exposure = match placement {
            _ if settings.mcp_public_url.is_some() => Some("MCP_PUBLIC_URL is set"),
            _ if settings.mcp_allowed_hosts.is_some() => Some("MCP_ALLOWED_HOSTS is set"),
            _ if on_loopback => None,
            Placement::Listening => Some("HOST is not a loopback address"),
            Placement::Embedded { .. } => {
                Some("a router cannot know where it listens, unless it is built with .local_only()")
            }
        };
        let exposed = exposure.is_some();

        let public = split_list(settings.mcp_public_domains.as_deref());
        let public_domains = find_domains(public, "MCP_PUBLIC_DOMAINS", problems);
        let base_path = problems
            .take(normalise_base_path(base_path))
            .unwrap_or_default();
        let site = Site::new(settings, on_loopback, problems);
        let layout = Layout {
            public_url: site.public_url.as_deref(),
            base_path: &base_path,
            manifest,
        };
        let auth = Authenticator::new(settings, &layout, login, exposed, problems);
        let served = manifest.domains.iter().map(|domain| domain.entry.name);
        let unguarded: Vec<_> = served
            .filter(|name| !public_domains.contains(name))
            .collect();
        if let Some(exposure) = exposure
            && !auth.is_set_up()
            && !unguarded.is_empty()
        {
            problems.add(format!(
                "This server is exposed ({exposure}), and anyone could call: {}.\n\
                 Set MCP_API_KEYS or MCP_OAUTH_ISSUER, or give the builder .authenticate(...).\n\
                 Or name the domains that anyone may call in MCP_PUBLIC_DOMAINS, and leave out the rest with MCP_DOMAINS.",
                unguarded.join(", ")
            ));
        }

        let seconds = |seconds: u32| Duration::from_secs(seconds.into());
        Self {
            exposed,
            public_domains,
            base_path,
            addresses,
            site,
            auth,
            rate: RateLimiter::new(settings, exposed, problems),
            max_connections: settings.listener.mcp_max_connections,
            header_timeout: seconds(settings.listener.mcp_header_timeout_secs),
            idle_timeout: seconds(settings.listener.mcp_idle_timeout_secs),
            body_timeout: seconds(settings.mcp_body_timeout_secs),
            keep_alive: seconds(settings.mcp_keep_alive_secs),
        }
    }

    pub(super) fn route_of(&self, domain: Option<&str>) -> String {
        route_of(&self.base_path, domain)
    }
}

pub(super) fn route_of(base_path: &str, domain: Option<&str>) -> String {
    match domain {
        Some(domain) => format!("{base_path}/{domain}/mcp"),
        None => format!("{base_path}/mcp"),
    }
}

/// Whether a path means the same in a URL, a header and an axum route.
pub(super) fn is_plain_path(path: &str) -> bool {
    path.chars()
        .all(|c| c.is_ascii_alphanumeric() || "/-_.~".contains(c))
}

fn resolve(settings: &HttpSettings) -> Result<Vec<SocketAddr>, String> {
    let port = settings
        .listener
        .port
        .or(settings.listener.mcp_port)
        .unwrap_or(3000);
    let host = settings.listener.host.trim_matches(['[', ']']);
    match (host, port).to_socket_addrs() {
        Ok(addresses) => Ok(addresses.collect()),
        Err(_) => {
            Err("HOST must be an address of this machine, such as 127.0.0.1 or 0.0.0.0".to_owned())
        }
    }
}

fn normalise_base_path(path: &str) -> Result<String, String> {
    if !is_plain_path(path) {
        return Err(format!(
            "the base path {path:?} may hold only letters, digits and / - _ . ~"
        ));
    }
    let segments = path.split('/').filter(|segment| !segment.is_empty());
    Ok(segments.flat_map(|segment| ["/", segment]).collect())
}
