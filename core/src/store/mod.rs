//! State that outlives a call, and that replicas share: records that expire, messages, and a log.
//!
//! `toolrack::store` re-exports all of this module, and says how to open a store or write one.

mod error;
mod interface;
mod log;
mod memory;
mod memory_log;
mod record;
mod subscriptions;
pub(crate) mod usage;

pub use error::{StoreError, StoreErrorKind, StoreFuture};
pub use interface::{Event, IntoStore, Store, Subscription};
pub use log::{DROPPED_RETENTION, Log, LogEntry, LogLimits, LogPage, LogQuery, Topic};
pub use memory::MemoryStore;
pub use memory_log::MemoryLog;
pub use record::{
    Key, Lease, LeaseChange, Leases, Limit, Limits, MAX_DURATION, MAX_LAPSED, Put, Record, Renewal,
    Usage, Version, Write,
};
pub use subscriptions::Subscriptions;
