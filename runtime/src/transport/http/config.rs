//! The HTTP settings, checked, and the rule that no server is open by accident.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    sync::Arc,
    time::Duration,
};

use http::HeaderName;
use tokio::sync::Notify;
use toolrack_core::{
    StartupError,
    extension::ServerHandle,
    internal::{Env, HttpHooks, Registry, RequestCheck},
};

use super::{
    auth::{ApiKeys, AuthChain},
    domain_challenge,
    hosts::HostPolicy,
    paths::{ExtensionRoutes, is_plain_path},
};
use crate::settings::{AddressSettings, ConnectionSettings, HttpSettings};

/// The part of a [`Config`] that is settled before the domains start, because they are told whether
/// the server is exposed.
pub(crate) struct PendingConfig {
    settings: HttpSettings,
    addresses: Vec<SocketAddr>,
    on_loopback: bool,
    local_only: bool,
    /// Why others can reach the server, if they can.
    exposure: Option<&'static str>,
}

#[cfg_attr(
    not(feature = "cli"),
    allow(dead_code, reason = "only the command line reads every field")
)]
pub(crate) struct Config {
    pub(super) is_exposed: bool,
    pub(super) local_only: bool,
    pub base_path: String,
    /// The addresses to listen on. There are none if the user's program does the listening.
    pub(super) addresses: Vec<SocketAddr>,
    pub(super) hosts: HostPolicy,
    pub auth: AuthChain,
    pub routes: ExtensionRoutes,
    pub(super) checks: Vec<RequestCheck>,
    /// Has `MCP_API_KEYS_FILE` read again, if there is one.
    pub reload_keys: Option<Arc<Notify>>,
    pub(super) address_header: Option<HeaderName>,
    pub(super) body_timeout: Duration,
}

impl PendingConfig {
    /// `listens` says whether the settings name the address, and not the user's own program.
    pub fn new(env: &Env, listens: bool, local_only: bool, problems: &mut StartupError) -> Self {
        let settings: HttpSettings = env.load(problems);
        let mut addresses = Vec::new();
        if listens {
            env.load::<ConnectionSettings>(problems);
            let wanted = env.load::<AddressSettings>(problems);
            addresses = problems.take(resolve(&wanted)).unwrap_or_default();
        }
        let on_loopback = if listens {
            addresses.iter().all(is_loopback)
        } else {
            local_only
        };
        if local_only && !on_loopback {
            problems.add(
                "HOST must be a loopback address, since the server is built with .local_only()",
            );
        }
        let exposure = if settings.mcp_public_url.is_some() {
            Some("MCP_PUBLIC_URL is set")
        } else if settings.mcp_allowed_hosts.is_some() {
            Some("MCP_ALLOWED_HOSTS is set")
        } else if on_loopback {
            None
        } else if listens {
            Some("HOST is not a loopback address")
        } else {
            Some("it cannot know where it is served, unless it is built with .local_only()")
        };
        Self {
            settings,
            addresses,
            on_loopback,
            local_only,
            exposure,
        }
    }

    pub fn is_exposed(&self) -> bool {
        self.exposure.is_some()
    }

    pub fn finish(
        self,
        registry: &Arc<Registry>,
        server: &ServerHandle,
        mut hooks: HttpHooks,
        problems: &mut StartupError,
    ) -> Config {
        let settings = &self.settings;
        let is_exposed = self.is_exposed();
        let base_path = server.base_path();
        if !is_plain_path(base_path) {
            problems.add(format!(
                "the base path {base_path:?} may hold only letters, digits and / - _ . ~"
            ));
        }
        if let Some(token) = &settings.mcp_openai_apps_challenge {
            let route = domain_challenge::route(token);
            hooks.routes.push(("MCP_OPENAI_APPS_CHALLENGE", route));
        }
        let routes = ExtensionRoutes::new(&hooks, base_path, problems);
        let mut reload_keys = None;
        if let Some(list) = &settings.mcp_api_keys {
            let keys = ApiKeys::new(list, registry, routes.scopes(), problems);
            reload_keys = keys.reload.clone();
            hooks.authenticators.insert(0, keys);
        }
        #[cfg(feature = "sign-in")]
        if let Some(allow) = registry.config.env.get("MCP_SIGN_IN_ALLOW") {
            let everything = registry.everything();
            let mut needed = everything.scopes();
            needed.extend(routes.scopes());
            problems.take(toolrack_extensions::sign_in::check_allowed_scopes(
                allow, &needed,
            ));
        }
        let catalog = registry.catalog();
        let private = catalog.domains.iter().filter(|domain| !domain.is_public);
        let private: Vec<_> = private.map(|domain| domain.name()).collect();
        if let Some(exposure) = self.exposure
            && !registry.config.has_authentication
            && !private.is_empty()
        {
            problems.add(format!(
                "This server is exposed ({exposure}), and anyone could call: {}.\n\
                 Set MCP_API_KEYS or MCP_OAUTH_ISSUER, or give the builder .authenticate(...).\n\
                 Or name the domains that anyone may call in MCP_PUBLIC_DOMAINS, and leave out the rest with MCP_DOMAINS.",
                private.join(", ")
            ));
        }
        let address_header = settings.mcp_client_ip_header.as_deref().and_then(|name| {
            let name = HeaderName::try_from(name);
            problems.take(name.map_err(|_| "MCP_CLIENT_IP_HEADER must be the name of a header"))
        });
        Config {
            is_exposed,
            local_only: self.local_only,
            base_path: base_path.to_owned(),
            addresses: self.addresses,
            hosts: HostPolicy::new(settings, self.on_loopback, is_exposed, problems),
            auth: AuthChain {
                has_local_user: !is_exposed && hooks.authenticators.is_empty(),
                authenticators: hooks.authenticators,
            },
            routes,
            checks: hooks.checks,
            reload_keys,
            address_header,
            body_timeout: Duration::from_secs(settings.mcp_body_timeout_secs.into()),
        }
    }
}

pub(super) fn is_loopback(address: &SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

fn resolve(settings: &AddressSettings) -> Result<Vec<SocketAddr>, &'static str> {
    let port = settings.port.or(settings.mcp_port).unwrap_or(3000);
    let addresses = (settings.host.trim_matches(['[', ']']), port).to_socket_addrs();
    (addresses.map(Iterator::collect))
        .map_err(|_| "HOST must be an address of this machine, such as 127.0.0.1 or 0.0.0.0")
}
