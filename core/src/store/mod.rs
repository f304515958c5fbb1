//! State that outlives a call, and that replicas share: records that expire, and messages.
//!
//! `toolrack::store` re-exports all of this module, and says how to open a store or write one.

mod interface;
mod memory;
mod record;
mod subscriptions;

pub use interface::{Event, IntoStore, Store, StoreError, StoreFuture, Subscription};
pub use memory::MemoryStore;
pub use record::{
    Key, Lease, LeaseChange, Limit, Limits, MAX_DURATION, Put, Record, Usage, Version, Write,
};
pub use subscriptions::Subscriptions;
