//! State that outlives a call, and that replicas share: records that expire, and messages.
//!
//! `toolrack::store` re-exports all of this module, and says how to open a store or write one.

mod interface;
mod memory;
mod record;
mod subscriptions;
pub(crate) mod usage;

pub use interface::{
    Event, IntoStore, Store, StoreError, StoreErrorKind, StoreFuture, Subscription,
};
pub use memory::MemoryStore;
pub use record::{
    Key, Lease, LeaseChange, Leases, Limit, Limits, MAX_DURATION, MAX_LAPSED, Put, Record, Renewal,
    Usage, Version, Write,
};
pub use subscriptions::Subscriptions;
