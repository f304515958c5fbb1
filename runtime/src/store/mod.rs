//! State that outlives a call, and that replicas share.

mod error;
#[cfg(feature = "postgres")]
mod postgres_url;

pub use error::StoreError;
#[cfg(feature = "postgres")]
pub use postgres_url::{postgres_failure, postgres_options};
