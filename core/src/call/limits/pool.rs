//! A bounded amount of something, such as calls or bytes, that no one caller can use up.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use crate::util::lock;

/// It refuses at once, and never queues. Three quarters of it are for anybody; the rest is a
/// reserve for callers and domains that hold little.
pub(super) struct Pool {
    pub limit: usize,
    little: usize,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    total: usize,
    by_holder: HashMap<u64, usize>,
}

/// Part of a [`Pool`], given back on drop.
pub struct Permit {
    pool: Arc<Pool>,
    /// The hashes of a caller and of a domain.
    holders: [u64; 2],
    amount: usize,
    /// How much of it is in `by_holder`.
    attributed: usize,
}

impl Pool {
    pub fn new(limit: usize, little: usize) -> Arc<Self> {
        Arc::new(Self {
            limit,
            little: little.max(1),
            held: Mutex::default(),
        })
    }

    pub fn used(&self) -> usize {
        lock(&self.held).total
    }

    /// Whether the caller holds any. It misses leases that were taken while the pool held little.
    pub fn is_used_by(&self, caller: u64) -> bool {
        lock(&self.held).by_holder.contains_key(&caller)
    }

    /// A lease of nothing so far.
    pub fn lease(self: &Arc<Self>, caller: u64, domain: u64) -> Permit {
        Permit {
            pool: self.clone(),
            holders: [caller, domain],
            amount: 0,
            attributed: 0,
        }
    }

    /// How full the pool may get. A greedy caller stops short of what other callers need, even
    /// across domains; a stuck domain stops short of what other domains need, however many call it.
    fn ceiling(&self, caller_holds: usize, domain_holds: usize) -> usize {
        let sixteenths_kept = match (caller_holds <= self.little, domain_holds <= self.little) {
            (false, false) => 4,
            (false, true) => 3,
            (true, false) => 1,
            (true, true) => 0,
        };
        self.limit - self.limit / 16 * sixteenths_kept
    }
}

impl Permit {
    /// For two leases on the memory of one request.
    pub fn join(mut self, mut other: Self) -> Self {
        debug_assert_eq!(self.holders, other.holders);
        self.amount += std::mem::take(&mut other.amount);
        self.attributed += std::mem::take(&mut other.attributed);
        self
    }

    /// Grows the lease to `amount`, if the pool has room. One that needs more than the common part
    /// is charged just that, so a lone request can be as large as the limit, and still leaves the
    /// reserve.
    pub(super) fn grow_to(&mut self, amount: usize) -> bool {
        let pool = &self.pool;
        let amount = amount.min(pool.ceiling(usize::MAX, usize::MAX));
        let more = amount.saturating_sub(self.amount);
        let mut held = lock(&pool.held);
        // While all together hold little, who holds it makes no difference.
        if more > 0 && held.total + more > pool.little {
            let [caller, domain] = (self.holders)
                .map(|holder| held.by_holder.get(&holder).unwrap_or(&0) + amount - self.attributed);
            if held.total + more > pool.ceiling(caller, domain) {
                return false;
            }
            (held.by_holder).extend(self.holders.into_iter().zip([caller, domain]));
            self.attributed = amount;
        }
        held.total += more;
        self.amount += more;
        true
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if self.amount == 0 {
            return;
        }
        let mut held = lock(&self.pool.held);
        held.total -= self.amount;
        if self.attributed == 0 {
            return;
        }
        for holder in self.holders {
            match held.by_holder.get_mut(&holder) {
                Some(amount) if *amount > self.attributed => *amount -= self.attributed,
                _ => drop(held.by_holder.remove(&holder)),
            }
        }
    }
}
