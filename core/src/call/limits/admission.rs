use std::{hash::BuildHasher, sync::Arc};

use foldhash::quality::RandomState;
use serde_json::Value;

use super::{
    pool::{Permit, Pool},
    questions::{OpenQuestions, QuestionPermit},
    rate::Rate,
    weight::{FREE_WEIGHT, WEIGHT_OF_A_BYTE, is_plainly_small, weigh, weigh_quoted},
};
use crate::{
    api::{Caller, Refusal},
    call::outbox::Outbox,
    settings::GeneralSettings,
    wire::RpcError,
};

pub struct Limiter {
    pub body_bytes: usize,
    depth: usize,
    rate: Rate,
    calls: Arc<Pool>,
    /// Questions and listeners, which hold no slot of a call.
    waiting: Arc<Pool>,
    questions: Arc<OpenQuestions>,
    /// What large requests and large replies share.
    memory: Arc<Pool>,
    /// For the replies of writes, when `memory` is full. Such a call cannot simply be sent again.
    overflow: Arc<Pool>,
    hasher: RandomState,
}

/// Whom a request is charged to.
#[derive(Clone, Copy)]
pub struct QuotaKey {
    key: u64,
    is_rate_limited: bool,
}

/// Where a request over HTTP comes from.
pub struct Visit {
    pub address: Option<std::net::IpAddr>,
    pub is_direct: bool,
}

impl Limiter {
    pub fn new(settings: &GeneralSettings, is_exposed: bool) -> Self {
        let slots = |limit| Pool::new(limit, limit / 32);
        let memory = settings.mcp_max_buffered_bytes;
        Self {
            body_bytes: settings.mcp_max_body_bytes,
            depth: settings.mcp_max_depth,
            rate: Rate::new(settings.mcp_rate_limit, is_exposed),
            calls: slots(settings.mcp_max_in_flight),
            waiting: slots(settings.mcp_max_waiting),
            questions: Arc::default(),
            // With the default settings, a caller with one body of the largest size holds little.
            memory: Pool::new(memory, memory / 16 * 3),
            overflow: Pool::new(memory, 0),
            hasher: RandomState::default(),
        }
    }

    /// For a caller in this process or on its stdin, whose rate is their own affair.
    pub fn quota(&self, caller: &Caller) -> QuotaKey {
        QuotaKey {
            key: self.hasher.hash_one(caller.owner()),
            is_rate_limited: false,
        }
    }

    /// Anonymous visitors are told apart by address. One IPv6 customer holds a whole /64.
    pub fn remote_quota(&self, caller: &Caller, visit: &Visit) -> QuotaKey {
        use std::net::IpAddr;
        let network = |address: IpAddr| match address.to_canonical() {
            IpAddr::V6(address) => IpAddr::V6((address.to_bits() >> 64 << 64).into()),
            address => address,
        };
        QuotaKey {
            key: match caller.is_anonymous() {
                true => self.hasher.hash_one(visit.address.map(network)),
                false => self.quota(caller).key,
            },
            is_rate_limited: !(self.rate.spares_direct_requests && visit.is_direct),
        }
    }

    /// Spends one request of the caller's allowance.
    pub fn admit_request(&self, quota: QuotaKey) -> Result<(), RpcError> {
        self.admit_requests(quota, 1)
    }

    /// For a request that makes as much work as `count` of them.
    pub fn admit_requests(&self, quota: QuotaKey, count: u32) -> Result<(), RpcError> {
        if !quota.is_rate_limited {
            return Ok(());
        }
        self.rate.spend(quota.key, count)
    }

    /// For a read that the server makes before it notifies this caller. Those have an allowance of the
    /// same size to themselves, since somebody else may cause them.
    pub fn admit_access_check(&self, quota: QuotaKey) -> Result<(), RpcError> {
        let key = !quota.key;
        self.admit_request(QuotaKey { key, ..quota })
    }

    pub(in crate::call) fn admit_call(
        &self,
        quota: QuotaKey,
        domain: &str,
    ) -> Result<Permit, RpcError> {
        let mut slot = self.calls.lease(quota.key, self.hasher.hash_one(domain));
        if !slot.grow_to(1) {
            return Err(no_room("calls in flight (MCP_MAX_IN_FLIGHT)"));
        }
        Ok(slot)
    }

    pub fn admit_waiting(&self, quota: QuotaKey) -> Result<Permit, RpcError> {
        let mut place = self.waiting.lease(quota.key, !quota.key);
        while !place.grow_to(1) {
            if !self.questions.evict_one() {
                return Err(no_room("open questions and listeners (MCP_MAX_WAITING)"));
            }
        }
        Ok(place)
    }

    /// As [`admit_waiting`](Self::admit_waiting), for a question that is sent through `outbox`.
    pub fn admit_question(
        &self,
        quota: QuotaKey,
        outbox: Arc<Outbox>,
    ) -> Result<QuestionPermit, RpcError> {
        Ok(self.questions.add(self.admit_waiting(quota)?, outbox))
    }

    /// Makes `memory`, which starts as its request's lease, cover a reply of `length` bytes. Returns
    /// whether the reply is large enough to count.
    pub fn admit_reply(
        &self,
        quota: QuotaKey,
        length: usize,
        memory: &mut Option<Permit>,
        is_write: bool,
    ) -> Result<bool, RpcError> {
        if length <= FREE_WEIGHT {
            return Ok(false);
        }
        if memory
            .get_or_insert_with(|| self.memory(quota))
            .grow_to(length)
        {
            return Ok(true);
        }
        let mut overflow = self.overflow.lease(quota.key, !quota.key);
        if is_write && overflow.grow_to(length) {
            *memory = Some(overflow);
            return Ok(true);
        }
        Err(self.no_memory())
    }

    /// Refuses a write before it runs, while its caller has replies to read that passed the budget.
    pub fn admit_write(&self, quota: QuotaKey) -> Result<(), RpcError> {
        if self.overflow.is_used_by(quota.key) {
            return Err(self.no_memory());
        }
        Ok(())
    }

    pub fn calls_in_flight(&self) -> usize {
        self.calls.used()
    }

    /// Where a request's memory is counted, as it arrives and is parsed.
    pub fn memory(&self, quota: QuotaKey) -> Permit {
        self.memory.lease(quota.key, !quota.key)
    }

    /// Accounts for the `length` bytes of a request that have arrived so far.
    pub fn admit_bytes(&self, length: usize, memory: &mut Permit) -> Result<(), RpcError> {
        self.check_length(length)?;
        self.reserve(length * WEIGHT_OF_A_BYTE, memory)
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
        if is_plainly_small(json, self.depth) {
            return Ok(());
        }
        let Some(weight) = weigh(json, self.depth) else {
            return Err(RpcError::invalid_request(format!(
                "The request's nesting is deeper than {} levels (MCP_MAX_DEPTH).",
                self.depth
            )));
        };
        self.reserve(weight, memory)
    }

    /// Accounts for the lists and objects that repair may take out of strings.
    pub(in crate::call) fn admit_repair(
        &self,
        arguments: &Value,
        quota: QuotaKey,
    ) -> Option<Permit> {
        let mut memory = self.memory(quota);
        self.reserve(weigh_quoted(arguments), &mut memory).ok()?;
        Some(memory)
    }

    fn reserve(&self, weight: usize, memory: &mut Permit) -> Result<(), RpcError> {
        let limit = self.memory.limit;
        if weight > limit {
            let message = format!(
                "The request would take more than {limit} bytes of memory to parse (MCP_MAX_BUFFERED_BYTES)."
            );
            return Err(RpcError::refused(Refusal::TooLarge, message));
        }
        if weight <= FREE_WEIGHT || memory.grow_to(weight) {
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
