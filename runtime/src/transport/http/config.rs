//! The HTTP settings, checked, and the rule that no server is open by accident.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    sync::Arc,
    time::Duration,
};

use http::HeaderName;
use toolrack_core::{
    StartupError,
    internal::{Env, Registry},
};

use super::{
    auth::{Authenticator, Layout, LoginFn, MetadataUrlFn},
    paths::{Route, normalise_base_path},
    site::Site,
};
use crate::settings::{AddressSettings, ConnectionSettings, HttpSettings};

/// What the builder has said about HTTP.
#[derive(Default)]
pub(crate) struct Placement {
    pub base_path: String,
    pub login: Option<LoginFn>,
    pub has_two_logins: bool,
    pub metadata_url: Option<MetadataUrlFn>,
}

/// What can be settled before the domains start, which they are told of.
pub(crate) struct Plan {
    settings: HttpSettings,
    placement: Placement,
    addresses: Vec<SocketAddr>,
    on_loopback: bool,
    local_only: bool,
    /// Why others can reach the server, if they can.
    exposure: Option<&'static str>,
}

pub(crate) struct Config {
    pub(super) exposed: bool,
    pub(super) local_only: bool,
    pub(super) base_path: String,
    /// Where the settings say to listen, if we are to.
    pub(super) addresses: Vec<SocketAddr>,
    pub(super) site: Site,
    pub(super) auth: Authenticator,
    pub(super) address_header: Option<HeaderName>,
    pub(super) body_timeout: Duration,
    pub(super) has_console: bool,
    has_metrics: bool,
}

impl Config {
    /// Whether the settings leave this route on.
    pub(super) fn serves(&self, route: Route<'_>) -> bool {
        match route {
            Route::Console => self.has_console,
            Route::Metrics => self.has_metrics,
            _ => true,
        }
    }
}

impl Plan {
    /// `listens` says whether the settings name the address, and not the user's own program.
    pub fn new(
        env: &Env,
        placement: Placement,
        listens: bool,
        local_only: bool,
        problems: &mut StartupError,
    ) -> Self {
        let settings = HttpSettings::load(env, problems);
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
        if placement.has_two_logins {
            problems.add(
                ".authenticate(..) is called twice. Give it one function that tries both logins.",
            );
        }
        let exposure = match () {
            () if settings.mcp_public_url.is_some() => Some("MCP_PUBLIC_URL is set"),
            () if settings.mcp_allowed_hosts.is_some() => Some("MCP_ALLOWED_HOSTS is set"),
            () if on_loopback => None,
            () if listens => Some("HOST is not a loopback address"),
            () => Some("it cannot know where it is served, unless it is built with .local_only()"),
        };
        Self {
            settings,
            placement,
            addresses,
            on_loopback,
            local_only,
            exposure,
        }
    }

    pub fn is_exposed(&self) -> bool {
        self.exposure.is_some()
    }

    pub fn has_authentication(&self) -> bool {
        Authenticator::is_wanted(&self.settings, self.placement.login.as_ref())
    }

    pub fn finish(self, registry: &Arc<Registry>, problems: &mut StartupError) -> Config {
        let (settings, exposed, catalog) = (&self.settings, self.is_exposed(), registry.catalog());
        let base_path = problems
            .take(normalise_base_path(&self.placement.base_path))
            .unwrap_or_default();
        let site = Site::new(settings, self.on_loopback, exposed, problems);
        let layout = Layout {
            public_url: site.public_url.as_deref(),
            base_path: &base_path,
            registry,
        };
        let auth = Authenticator::new(
            settings,
            &layout,
            self.placement.login,
            self.placement.metadata_url,
            exposed,
            problems,
        );
        let private = catalog.domains.iter().filter(|domain| !domain.is_public);
        let private: Vec<_> = private.map(|domain| domain.name()).collect();
        if let Some(exposure) = self.exposure
            && !auth.is_set_up()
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
            exposed,
            local_only: self.local_only,
            base_path,
            addresses: self.addresses,
            site,
            auth,
            address_header,
            has_console: settings.mcp_console,
            has_metrics: settings.mcp_metrics,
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
