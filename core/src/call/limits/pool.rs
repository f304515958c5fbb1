//! A bounded amount of something, such as calls or bytes, that no one caller can use up.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;

use crate::util::lock;

/// A pool refuses at once, and never queues. Anybody may use three quarters of it. The last quarter
/// is a reserve for callers and domains that hold no more than `small_share`, so that one greedy
/// caller or one stuck domain cannot shut the others out.
pub(super) struct Pool {
    pub limit: usize,
    small_share: usize,
    usage: Mutex<Usage>,
}

#[derive(Default)]
struct Usage {
    total: usize,
    by_holder: HashMap<u64, usize>,
}

/// A part of a limit, such as one call in flight or some memory. It is given back on drop.
pub struct Permit {
    pool: Arc<Pool>,
    /// The hashes of a caller and of a domain.
    holders: [u64; 2],
    amount: usize,
    /// The part of `amount` that has been added to the pool's `by_holder`.
    counted_by_holder: usize,
}

impl Pool {
    pub fn new(limit: usize, small_share: usize) -> Arc<Self> {
        Arc::new(Self {
            limit,
            small_share: small_share.max(1),
            usage: Mutex::default(),
        })
    }

    pub fn used(&self) -> usize {
        lock(&self.usage).total
    }

    /// Whether the caller holds any of the pool. Permits that were taken while the whole pool held
    /// no more than a small share are not counted.
    pub fn is_used_by(&self, caller: u64) -> bool {
        lock(&self.usage).by_holder.contains_key(&caller)
    }

    /// An empty permit, which `grow_to` fills.
    pub fn empty_permit(self: &Arc<Self>, caller: u64, domain: u64) -> Permit {
        Permit {
            pool: self.clone(),
            holders: [caller, domain],
            amount: 0,
            counted_by_holder: 0,
        }
    }

    /// How full the pool may get. A greedy caller stops short of what other callers need, even
    /// across domains; a stuck domain stops short of what other domains need, however many call it.
    fn ceiling(&self, caller_holds: usize, domain_holds: usize) -> usize {
        let sixteenths_kept = match (
            caller_holds <= self.small_share,
            domain_holds <= self.small_share,
        ) {
            (false, false) => 4,
            (false, true) => 3,
            (true, false) => 1,
            (true, true) => 0,
        };
        self.limit - self.limit / 16 * sixteenths_kept
    }
}

impl Permit {
    /// Whether it holds nothing.
    pub fn is_empty(&self) -> bool {
        self.amount == 0
    }

    /// Merges two permits that the same request holds.
    pub fn join(mut self, mut other: Self) -> Self {
        debug_assert_eq!(self.holders, other.holders);
        self.amount += std::mem::take(&mut other.amount);
        self.counted_by_holder += std::mem::take(&mut other.counted_by_holder);
        self
    }

    /// Grows the permit to `amount`, and returns false if the pool has no room. No permit is
    /// charged more than the three quarters that anybody may use, so a lone request can be as large
    /// as the limit and still leave the reserve free.
    pub(super) fn grow_to(&mut self, amount: usize) -> bool {
        let pool = &self.pool;
        let amount = amount.min(pool.ceiling(usize::MAX, usize::MAX));
        let more = amount.saturating_sub(self.amount);
        let mut usage = lock(&pool.usage);
        // While the whole pool holds no more than a small share, nobody can be over theirs, so the
        // maps are skipped.
        if more > 0 && usage.total + more > pool.small_share {
            let [caller, domain] = (self.holders).map(|holder| {
                usage.by_holder.get(&holder).unwrap_or(&0) + amount - self.counted_by_holder
            });
            if usage.total + more > pool.ceiling(caller, domain) {
                return false;
            }
            (usage.by_holder).extend(self.holders.into_iter().zip([caller, domain]));
            self.counted_by_holder = amount;
        }
        usage.total += more;
        self.amount += more;
        true
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if self.amount == 0 {
            return;
        }
        let mut usage = lock(&self.pool.usage);
        usage.total -= self.amount;
        if self.counted_by_holder == 0 {
            return;
        }
        for holder in self.holders {
            match usage.by_holder.get_mut(&holder) {
                Some(amount) if *amount > self.counted_by_holder => {
                    *amount -= self.counted_by_holder
                }
                _ => drop(usage.by_holder.remove(&holder)),
            }
        }
    }
}
