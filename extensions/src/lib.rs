//! The capabilities that come with [Toolrack](https://docs.rs/toolrack). Depend on `toolrack`, which
//! turns each on with the feature of the same name.
//!
//! Each is a module and a feature, and uses only the public seams of `toolrack-core`.

#[cfg(all(feature = "events", target_family = "wasm"))]
compile_error!(
    "toolrack's feature `events` does not run on Workers, whose copies share no store; turn it off"
);

#[cfg(any(feature = "address-guard", feature = "events"))]
pub mod address_guard;
#[cfg(any(feature = "events", feature = "sign-in"))]
#[cfg_attr(not(feature = "sign-in"), expect(dead_code))]
mod cipher;
#[cfg(feature = "console")]
pub mod console;
#[cfg(feature = "events")]
pub mod events;
#[cfg(feature = "fields")]
pub mod fields;
#[cfg(feature = "metrics")]
pub mod metrics;
#[cfg(feature = "oauth")]
pub mod oauth;
#[cfg(feature = "sign-in")]
pub mod sign_in;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub mod sql_store;
#[cfg(feature = "tasks")]
pub mod tasks;
#[cfg(feature = "tool-search")]
pub mod tool_search;
#[cfg(feature = "truncation")]
pub mod truncation;

/// The default of a setting that turns an extension off.
#[cfg(any(feature = "console", feature = "metrics"))]
fn enabled() -> bool {
    true
}
