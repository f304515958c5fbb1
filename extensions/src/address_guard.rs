//! Keeps requests to addresses that a stranger chose away from private networks.
//!
//! A literal address is checked before the request is made. A name is checked by the resolver that
//! the connection itself uses, so it cannot resolve to one address for the check and to another for
//! the request. No redirect is followed, and no proxy is used, since that would resolve the name itself.

use std::{
    error::Error,
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::Arc,
    time::Duration,
};

use ipnet::{Ipv4Net, Ipv6Net};
pub use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, Method, RequestBuilder, redirect::Policy};
use url::{Host, Origin, Url};

/// Node closes an idle connection after five seconds.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

const fn v4(a: u8, b: u8, c: u8, prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, 0), prefix)
}

const fn v6(a: u16, b: u16, prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), prefix)
}

/// The special-purpose blocks, with multicast and the reserved block above it.
const SPECIAL_V4: [Ipv4Net; 14] = [
    v4(0, 0, 0, 8),
    v4(10, 0, 0, 8),
    v4(100, 64, 0, 10),
    v4(127, 0, 0, 8),
    v4(169, 254, 0, 16),
    v4(172, 16, 0, 12),
    v4(192, 0, 0, 24),
    v4(192, 0, 2, 24),
    v4(192, 88, 99, 24),
    v4(192, 168, 0, 16),
    v4(198, 18, 0, 15),
    v4(198, 51, 100, 24),
    v4(203, 0, 113, 24),
    v4(224, 0, 0, 3),
];
/// Azure serves each machine's configuration at this address, which is in a public block.
const AZURE_HOST: Ipv4Addr = Ipv4Addr::new(168, 63, 129, 16);
const GLOBAL_V6: Ipv6Net = v6(0x2000, 0, 3);
/// Teredo and other protocols, documentation, and 6to4.
const SPECIAL_V6: [Ipv6Net; 4] = [
    v6(0x2001, 0, 23),
    v6(0x2001, 0xdb8, 32),
    v6(0x2002, 0, 16),
    v6(0x3fff, 0, 20),
];
/// A network that has only IPv6 reaches IPv4 addresses through this prefix.
const NAT64: Ipv6Net = v6(0x64, 0xff9b, 96);

/// Whether an address is on the public internet.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            address != AZURE_HOST && !SPECIAL_V4.iter().any(|net| net.contains(&address))
        }
        IpAddr::V6(address) if NAT64.contains(&address) => {
            is_public(Ipv4Addr::from_bits(address.to_bits() as u32).into())
        }
        IpAddr::V6(address) => {
            GLOBAL_V6.contains(&address) && !SPECIAL_V6.iter().any(|net| net.contains(&address))
        }
    }
}

/// An HTTP client that reaches only public `https:` addresses, and the origins that the operator trusts.
/// Make one for each purpose, so that an origin which is trusted for one is not trusted for another.
pub struct AddressGuard {
    trusted: Vec<Origin>,
    guarded: Client,
    unguarded: Client,
}

/// Why an address is refused, or why a guard cannot be made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GuardError(String);

impl AddressGuard {
    /// `trusted` lists origins, separated by commas or spaces, as a setting holds them.
    pub fn new(trusted: &str) -> Result<Self, GuardError> {
        Self::with_resolver(trusted, Arc::new(SystemResolver))
    }

    /// A guard that looks names up with `resolver`.
    pub fn with_resolver(trusted: &str, resolver: Arc<dyn Resolve>) -> Result<Self, GuardError> {
        // Strangers name any number of hosts, and each idle connection would hold a socket.
        Self::build(trusted, resolver, 0)
    }

    /// A guard for a bounded set of hosts that are each asked often. It keeps up to `max_idle` connections
    /// to each for a few seconds. Those go to addresses that were checked when they were opened.
    pub fn keeping_connections(trusted: &str, max_idle: usize) -> Result<Self, GuardError> {
        Self::build(trusted, Arc::new(SystemResolver), max_idle)
    }

    fn build(
        trusted: &str,
        resolver: Arc<dyn Resolve>,
        max_idle: usize,
    ) -> Result<Self, GuardError> {
        let client = |resolver: Arc<dyn Resolve>| {
            Client::builder()
                .user_agent(concat!("toolrack/", env!("CARGO_PKG_VERSION")))
                .redirect(Policy::none())
                .no_proxy()
                // Other crates may turn on HTTP/2, which strangers' servers have no need to reach.
                .http1_only()
                .pool_max_idle_per_host(max_idle)
                .pool_idle_timeout(IDLE_TIMEOUT)
                .dns_resolver(resolver)
                .build()
                .map_err(|error| GuardError(format!("TLS cannot be set up: {error}")))
        };
        let origins = trusted.split([',', ' ']).filter(|it| !it.is_empty());
        Ok(Self {
            trusted: origins.map(parse_origin).collect::<Result<_, _>>()?,
            guarded: client(Arc::new(PublicOnly(resolver.clone())))?,
            unguarded: client(resolver)?,
        })
    }

    /// Whether the operator trusts the origin of `url`.
    pub fn trusts(&self, url: &Url) -> bool {
        self.trusted.contains(&url.origin())
    }

    /// Starts a request, unless the URL alone shows that it is refused. If its host is a name that
    /// resolves to any address that is not public, sending fails before it connects.
    ///
    /// The request has no timeout, and its response no limit on size.
    pub fn request(&self, method: Method, url: Url) -> Result<RequestBuilder, GuardError> {
        if !url.username().is_empty() || url.password().is_some() {
            return Err(GuardError("the address holds a user name".into()));
        }
        if self.trusts(&url) {
            return Ok(self.unguarded.request(method, url));
        }
        if url.scheme() != "https" {
            return Err(GuardError("the address must start with https://".into()));
        }
        match url.host() {
            Some(Host::Ipv4(address)) if !is_public(address.into()) => Err(not_public()),
            Some(Host::Ipv6(address)) if !is_public(address.into()) => Err(not_public()),
            _ => Ok(self.guarded.request(method, url)),
        }
    }
}

fn parse_origin(text: &str) -> Result<Origin, GuardError> {
    let url = Url::parse(text).ok().filter(|url| {
        let is_bare = url.as_str() == url.origin().ascii_serialization() + "/";
        is_bare && matches!(url.scheme(), "http" | "https") && !text.contains('*')
    });
    let why = "each origin must look like https://app.example.com, with no path or wildcard";
    Ok(url.ok_or(GuardError(why.into()))?.origin())
}

fn not_public() -> GuardError {
    GuardError("the address is not public".into())
}

struct SystemResolver;

impl Resolve for SystemResolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses = tokio::net::lookup_host((name.as_str().to_owned(), 0)).await?;
            Ok(Box::new(addresses) as Addrs)
        })
    }
}

struct PublicOnly(Arc<dyn Resolve>);

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        let resolving = self.0.resolve(name);
        Box::pin(async move {
            let addresses: Vec<_> = resolving.await?.collect();
            if !addresses.iter().all(|address| is_public(address.ip())) {
                return Err(not_public().into());
            }
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

impl fmt::Display for GuardError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for GuardError {}
