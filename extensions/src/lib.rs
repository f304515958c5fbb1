//! The capabilities that come with [Toolrack](https://docs.rs/toolrack). Depend on `toolrack`, which
//! turns each on with the feature of the same name.
//!
//! Each is a module and a feature, and uses only the public seams of `toolrack-core`.

#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub mod sql_store;
#[cfg(feature = "tasks")]
pub mod tasks;
#[cfg(feature = "tool-search")]
pub mod tool_search;
#[cfg(feature = "truncation")]
pub mod truncation;
