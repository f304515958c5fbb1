//! What bounds a caller: rate, size, nesting, memory and calls at once.

use std::{hash::BuildHasher, net::IpAddr, sync::Arc};

use foldhash::quality::RandomState;
use serde_json::Value;

use self::{
    estimate::{
        BYTES_PER_BYTE, MAX_UNCOUNTED_BYTES, estimate_memory, estimate_repair, is_clearly_small,
    },
    pool::Pool,
    rate::RateLimiter,
};
use crate::{
    api::{Caller, Refusal},
    settings::GeneralSettings,
    wire::RpcError,
};

mod estimate;
mod pool;
mod rate;

pub use pool::Permit;

/// The limits of one server, and what each caller uses of them.
pub struct Limiter {
    pub body_bytes: usize,
    depth: usize,
    rate: RateLimiter,
    calls: Arc<Pool>,
    /// Counts open questions and listeners, which wait for long and so take no call's slot.
    waiting: Arc<Pool>,
    /// Counts the bytes of large requests and large replies.
    memory: Arc<Pool>,
    /// For the replies of writes, when `memory` is full. Such a call cannot simply be sent again.
    overflow: Arc<Pool>,
    hasher: RandomState,
}

/// Identifies the caller whose rate and shares a request counts against.
#[derive(Clone, Copy, Default)]
pub struct QuotaKey {
    key: u64,
    is_rate_limited: bool,
}

impl Limiter {
    pub fn new(settings: &GeneralSettings, rate_limit: Option<u32>, is_exposed: bool) -> Self {
        let slots = |limit| Pool::new(limit, limit / 32);
        let memory = settings.mcp_max_buffered_bytes;
        Self {
            body_bytes: settings.mcp_max_body_bytes,
            depth: settings.mcp_max_depth,
            rate: RateLimiter::new(rate_limit, is_exposed),
            calls: slots(settings.mcp_max_in_flight),
            waiting: slots(settings.mcp_max_waiting),
            // With the default settings, one body of the largest size is within a caller's small
            // share.
            memory: Pool::new(memory, memory / 16 * 3),
            overflow: Pool::new(memory, 0),
            hasher: RandomState::default(),
        }
    }

    /// The key of a caller in this process or on its stdin, who has no rate limit.
    pub fn quota(&self, caller: &Caller) -> QuotaKey {
        QuotaKey {
            key: self.hasher.hash_one(caller.owner()),
            is_rate_limited: false,
        }
    }

    /// The key of a remote caller. Anonymous callers are told apart by their address, and for IPv6
    /// by its first 64 bits, since one customer holds that whole network.
    /// `is_direct` says that the request comes from this machine, and through no proxy.
    pub fn remote_quota(
        &self,
        caller: &Caller,
        address: Option<IpAddr>,
        is_direct: bool,
    ) -> QuotaKey {
        let network = |address: IpAddr| match address.to_canonical() {
            IpAddr::V6(address) => IpAddr::V6((address.to_bits() >> 64 << 64).into()),
            address => address,
        };
        QuotaKey {
            key: if caller.is_anonymous() {
                self.hasher.hash_one(address.map(network))
            } else {
                self.quota(caller).key
            },
            is_rate_limited: !(self.rate.exempts_direct_requests && is_direct),
        }
    }

    /// Spends `count` requests of the caller's allowance. One that makes much work counts as several.
    pub fn admit_requests(&self, quota: QuotaKey, count: u32) -> Result<(), RpcError> {
        if !quota.is_rate_limited {
            return Ok(());
        }
        self.rate.spend(quota.key, count)
    }

    /// Admits a read that the server makes before it notifies this caller. Somebody else may cause
    /// such reads, so they have an allowance of their own, of the same size.
    pub fn admit_access_check(&self, quota: QuotaKey) -> Result<(), RpcError> {
        let key = !quota.key;
        self.admit_requests(QuotaKey { key, ..quota }, 1)
    }

    pub(super) fn admit_call(&self, quota: QuotaKey, domain: &str) -> Result<Permit, RpcError> {
        let mut slot = self
            .calls
            .empty_permit(quota.key, self.hasher.hash_one(domain));
        if !slot.grow_to(1) {
            return Err(no_room("calls in flight (MCP_MAX_IN_FLIGHT)"));
        }
        Ok(slot)
    }

    /// While the pool is full, `evict_one` is asked to free a permit, and says whether it could.
    pub fn admit_waiting(
        &self,
        quota: QuotaKey,
        evict_one: impl Fn() -> bool,
    ) -> Result<Permit, RpcError> {
        let mut permit = self.waiting.empty_permit(quota.key, !quota.key);
        while !permit.grow_to(1) {
            if !evict_one() {
                return Err(no_room("open questions and listeners (MCP_MAX_WAITING)"));
            }
        }
        Ok(permit)
    }

    /// Grows `memory`, which starts as the request's permit, to cover a reply of `length` bytes.
    /// Returns whether the reply is large enough to be counted.
    pub fn admit_reply(
        &self,
        quota: QuotaKey,
        length: usize,
        memory: &mut Option<Permit>,
        is_write: bool,
    ) -> Result<bool, RpcError> {
        if length <= MAX_UNCOUNTED_BYTES {
            return Ok(false);
        }
        let permit = memory.get_or_insert_with(|| self.memory(quota));
        if permit.grow_to(length) {
            return Ok(true);
        }
        let mut overflow = self.overflow.empty_permit(quota.key, !quota.key);
        if is_write && overflow.grow_to(length) {
            *memory = Some(overflow);
            return Ok(true);
        }
        Err(self.no_memory())
    }

    /// Refuses a write before it runs if its caller still has unread replies that went over the
    /// budget.
    pub fn admit_write(&self, quota: QuotaKey) -> Result<(), RpcError> {
        if self.overflow.is_used_by(quota.key) {
            return Err(self.no_memory());
        }
        Ok(())
    }

    pub fn calls_in_flight(&self) -> usize {
        self.calls.used()
    }

    /// An empty permit, which grows as a request arrives and is parsed.
    pub fn memory(&self, quota: QuotaKey) -> Permit {
        self.memory.empty_permit(quota.key, !quota.key)
    }

    /// Accounts for `bytes` that an extension holds for the holder of this name.
    pub(crate) fn admit_buffer(&self, holder: &str, bytes: usize) -> Result<Permit, RpcError> {
        let key = self.hasher.hash_one(Some(holder));
        let mut memory = self.memory.empty_permit(key, !key);
        self.reserve(bytes, &mut memory)?;
        Ok(memory)
    }

    /// Accounts for the `length` bytes of a request that have arrived so far.
    pub fn admit_bytes(&self, length: usize, memory: &mut Permit) -> Result<(), RpcError> {
        self.check_length(length)?;
        self.reserve(length * BYTES_PER_BYTE, memory)
    }

    pub fn check_length(&self, length: usize) -> Result<(), RpcError> {
        if length <= self.body_bytes {
            return Ok(());
        }
        let limit = self.body_bytes;
        let message = format!("The request is larger than {limit} bytes (MCP_MAX_BODY_BYTES).");
        Err(RpcError::refused(Refusal::TooLarge, message))
    }

    /// Checks the length and the nesting, and accounts for what parsing will take.
    pub fn admit_json(&self, json: &[u8], memory: &mut Permit) -> Result<(), RpcError> {
        self.admit_bytes(json.len(), memory)?;
        if is_clearly_small(json, self.depth) {
            return Ok(());
        }
        let Some(estimate) = estimate_memory(json, self.depth) else {
            return Err(RpcError::invalid_request(format!(
                "The request's nesting is deeper than {} levels (MCP_MAX_DEPTH).",
                self.depth
            )));
        };
        self.reserve(estimate, memory)
    }

    /// Accounts for `length` bytes that are about to be read from the store. They were admitted once,
    /// so they are never too large, but they may have to wait.
    pub fn admit_stored(&self, quota: QuotaKey, length: usize) -> Result<Permit, RpcError> {
        let mut memory = self.memory(quota);
        let estimate = length.saturating_mul(BYTES_PER_BYTE);
        self.reserve(estimate.min(self.memory.limit), &mut memory)?;
        Ok(memory)
    }

    /// Accounts for what parsing those bytes will take.
    pub fn admit_stored_json(&self, json: &[Vec<u8>], memory: &mut Permit) -> Result<(), RpcError> {
        let estimates = json.iter().filter_map(|it| estimate_memory(it, usize::MAX));
        let estimate = estimates.fold(0, usize::saturating_add);
        self.reserve(estimate.min(self.memory.limit), memory)
    }

    /// Accounts for the lists and objects that repair may take out of strings.
    pub(super) fn admit_repair(&self, arguments: &Value, quota: QuotaKey) -> Option<Permit> {
        let mut memory = self.memory(quota);
        self.reserve(estimate_repair(arguments), &mut memory).ok()?;
        Some(memory)
    }

    fn reserve(&self, estimate: usize, memory: &mut Permit) -> Result<(), RpcError> {
        let limit = self.memory.limit;
        if estimate > limit {
            let message = format!(
                "The request would take more than {limit} bytes of memory to parse (MCP_MAX_BUFFERED_BYTES)."
            );
            return Err(RpcError::refused(Refusal::TooLarge, message));
        }
        if estimate <= MAX_UNCOUNTED_BYTES || memory.grow_to(estimate) {
            return Ok(());
        }
        Err(self.no_memory())
    }

    fn no_memory(&self) -> RpcError {
        let limit = self.memory.limit;
        let message = format!(
            "Large requests and unread replies already hold your share of the server's {limit} bytes for them (MCP_MAX_BUFFERED_BYTES). Try again shortly."
        );
        RpcError::refused(Refusal::Busy, message)
    }
}

fn no_room(what: &str) -> RpcError {
    let message = format!("The server has no room for more of your {what}. Try again shortly.");
    RpcError::refused(Refusal::Busy, message)
}
