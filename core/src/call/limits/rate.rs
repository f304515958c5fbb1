//! The rate limit for each caller, in bounded memory.

use std::{sync::Mutex, time::Duration};

use foldhash::HashMap;

use crate::{platform::Instant, util::lock, wire::RpcError};

const DEFAULT_RATE: u32 = 100;
/// A caller may spend this much of its allowance at once.
const BURST: Duration = Duration::from_secs(1);
/// How many callers have an allowance of their own, which takes about 2 MB. Any further callers
/// share one until others have gone quiet.
const MAX_CALLERS: usize = 50_000;

pub struct RateLimiter {
    per_second: u32,
    /// By default, a server that is not exposed limits only what comes through a proxy.
    pub(super) exempts_direct_requests: bool,
    table: Mutex<Allowances>,
}

struct Allowances {
    /// By caller, the time at which their allowance will be full again.
    refilled_at: HashMap<u64, Instant>,
    overflow: Instant,
    last_cleanup: Instant,
}

impl RateLimiter {
    pub fn new(setting: Option<u32>, exposed: bool) -> Self {
        let now = Instant::now();
        Self {
            per_second: setting.unwrap_or(DEFAULT_RATE),
            exempts_direct_requests: !exposed && setting.is_none(),
            table: Mutex::new(Allowances {
                refilled_at: HashMap::default(),
                overflow: now,
                last_cleanup: now,
            }),
        }
    }

    /// Spends `cost` requests of the caller's allowance. It is enough that one is left, since a cost
    /// above the whole allowance could otherwise never be paid. The caller then waits for the rest.
    pub(super) fn spend(&self, caller: u64, cost: u32) -> Result<(), RpcError> {
        if self.per_second == 0 {
            return Ok(());
        }
        let now = Instant::now();
        let interval = BURST / self.per_second;
        let mut table = lock(&self.table);
        let refilled_at = table.entry(caller, now);
        let spent_until = (*refilled_at).max(now);
        if spent_until + interval > now + BURST {
            return Err(self.refusal(spent_until + interval - (now + BURST)));
        }
        *refilled_at = spent_until + interval * cost;
        Ok(())
    }

    fn refusal(&self, wait: Duration) -> RpcError {
        let message = format!(
            "Rate limit exceeded: {} requests a second (MCP_RATE_LIMIT).",
            self.per_second
        );
        RpcError::rate_limited(message, wait)
    }
}

impl Allowances {
    fn entry(&mut self, key: u64, now: Instant) -> &mut Instant {
        if now > self.last_cleanup + BURST {
            self.refilled_at.retain(|_, refilled_at| *refilled_at > now);
            self.last_cleanup = now;
        }
        if self.refilled_at.len() >= MAX_CALLERS && !self.refilled_at.contains_key(&key) {
            return &mut self.overflow;
        }
        self.refilled_at.entry(key).or_insert(now)
    }
}
