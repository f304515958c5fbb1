//! State that outlives a call, and that replicas share: records that expire, and messages.
//!
//! [`open`] gives the [`Store`] that a URL names.
//!
//! ```
//! use std::time::Duration;
//! use toolrack::store::{self, Key, Put, Write};
//!
//! # #[tokio::main] async fn main() -> Result<(), store::StoreError> {
//! let store = store::open(Some("memory:"), "my-server", true)?.expect("a URL names a store");
//! let key = Key::new("greeting", "alice", "today");
//! let write = Write::new("hello", Duration::from_secs(60));
//!
//! assert!(matches!(store.put(&key, None, write.clone()).await?, Put::Stored(_)));
//! assert!(matches!(store.put(&key, None, write).await?, Put::Conflict(Some(_))));
//! # Ok(()) }
//! ```

mod error;
mod hub;
mod interface;
mod memory;
mod open;
#[cfg(feature = "postgres")]
mod postgres_url;
mod record;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod sql;

pub use error::StoreError;
pub use interface::{Event, Store, Subscription};
pub use memory::MemoryStore;
pub use open::open;
#[cfg(feature = "postgres")]
pub use postgres_url::{postgres_failure, postgres_options};
pub use record::{Key, Lease, LeaseChange, Limit, Limits, Put, Record, Version, Write};
