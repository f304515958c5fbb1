//! The rate limit for each caller, in bounded memory.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    net::{IpAddr, SocketAddr},
    sync::Mutex,
    time::Duration,
};

use http::{HeaderMap, HeaderName};
use tokio::time::Instant;

use super::auth::came_through_proxy;
use crate::{
    api::Caller,
    protocol::{RpcError, Verdict},
    settings::{HttpSettings, StartupError},
};

const USUAL_RATE: u32 = 100;
/// A caller may spend this much of its allowance at once.
const BURST: Duration = Duration::from_secs(1);
/// About 2 MB. Callers beyond it share one allowance until others have gone quiet.
const MOST_CALLERS: usize = 50_000;

pub(super) struct RateLimiter {
    per_second: u32,
    /// By default, a server that is not exposed limits only what comes through a proxy.
    spares_direct_requests: bool,
    address_header: Option<HeaderName>,
    hasher: RandomState,
    table: Mutex<Table>,
}

struct Table {
    /// When each caller's allowance is whole again, by the hash of its key.
    rested_at: HashMap<u64, Instant>,
    overflow: Instant,
    swept: Instant,
}

impl RateLimiter {
    pub fn new(settings: &HttpSettings, exposed: bool, problems: &mut StartupError) -> Self {
        let address_header = settings.mcp_client_ip_header.as_deref().and_then(|name| {
            problems.take(
                HeaderName::try_from(name)
                    .map_err(|_| "MCP_CLIENT_IP_HEADER must be the name of a header"),
            )
        });
        let now = Instant::now();
        Self {
            per_second: settings.mcp_rate_limit.unwrap_or(USUAL_RATE),
            spares_direct_requests: !exposed && settings.mcp_rate_limit.is_none(),
            address_header,
            hasher: RandomState::new(),
            table: Mutex::new(Table {
                rested_at: HashMap::new(),
                overflow: now,
                swept: now,
            }),
        }
    }

    /// Spends one request of the caller's allowance.
    pub fn admit(
        &self,
        caller: &Caller,
        headers: &HeaderMap,
        peer: Option<IpAddr>,
    ) -> Result<(), RpcError> {
        let is_direct = || caller.is_local() || !came_through_proxy(headers);
        if self.per_second == 0 || (self.spares_direct_requests && is_direct()) {
            return Ok(());
        }
        let key = match caller.id() {
            Some(id) => self.hasher.hash_one(id),
            None => self
                .hasher
                .hash_one(self.forwarded_address(headers).or(peer).map(network_of)),
        };
        let now = Instant::now();
        let mut table = self.table.lock().expect("nothing panics under this lock");
        let rested_at = table.entry(key, now);
        let next = (*rested_at).max(now) + BURST / self.per_second;
        if next > now + BURST {
            let message = format!(
                "Rate limit exceeded: {} requests a second (MCP_RATE_LIMIT).",
                self.per_second
            );
            return Err(RpcError::new(429, Verdict::RateLimited, message));
        }
        *rested_at = next;
        Ok(())
    }

    /// The last address is the one that our own proxy added; the client wrote any others.
    fn forwarded_address(&self, headers: &HeaderMap) -> Option<IpAddr> {
        let value = headers
            .get_all(self.address_header.as_ref()?)
            .iter()
            .next_back()?;
        let last = value.to_str().ok()?.rsplit(',').next()?.trim();
        last.parse()
            .or_else(|_| last.parse().map(|address: SocketAddr| address.ip()))
            .ok()
    }
}

impl Table {
    fn entry(&mut self, key: u64, now: Instant) -> &mut Instant {
        if now > self.swept + BURST {
            self.rested_at.retain(|_, rested_at| *rested_at > now);
            self.swept = now;
        }
        if self.rested_at.len() >= MOST_CALLERS && !self.rested_at.contains_key(&key) {
            return &mut self.overflow;
        }
        self.rested_at.entry(key).or_insert(now)
    }
}

/// One IPv6 customer holds a whole /64.
fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => IpAddr::V6((address.to_bits() >> 64 << 64).into()),
        address => address,
    }
}
