//! The modules of `main.rs` that depend on a feature, as a program that is quick to compile.
//! `.ci/checks/features` builds it once for each feature.

#![allow(
    dead_code,
    reason = "some helpers are for the other modules of `main.rs`"
)]

#[cfg(feature = "events")]
mod events;
#[cfg(feature = "fields")]
mod fields;
#[cfg(feature = "truncation")]
mod fitting;
mod missing_features;
#[cfg(feature = "sign-in")]
mod sign_in;
mod store;
#[cfg(feature = "tasks")]
mod tasks;
#[cfg(feature = "tool-search")]
mod tool_search;
