//! The capabilities that come with [Toolrack](https://docs.rs/toolrack). Depend on `toolrack`, which
//! turns each on with the feature of the same name.
//!
//! Each is a module and a feature, and uses only the public seams of `toolrack-core`.

#[cfg(all(feature = "events", target_family = "wasm"))]
compile_error!(
    "toolrack's feature `events` does not run on Workers, whose copies share no store; turn it off"
);

#[cfg(all(feature = "files", target_family = "wasm"))]
compile_error!(
    "toolrack's feature `files` needs a folder or an S3 bucket, which a Worker does not have. Turn it off, and serve the tools that take an `Upload` or return a `Download` from a native server."
);

#[cfg(any(
    feature = "address-guard",
    all(
        any(feature = "events", feature = "files"),
        not(target_family = "wasm")
    )
))]
pub mod address_guard;
#[cfg(any(feature = "events", feature = "sign-in"))]
#[cfg_attr(not(feature = "sign-in"), expect(dead_code))]
mod cipher;
#[cfg(feature = "console")]
pub mod console;
#[cfg(all(feature = "events", not(target_family = "wasm")))]
pub mod events;
#[cfg(feature = "fields")]
pub mod fields;
#[cfg(all(feature = "files", not(target_family = "wasm")))]
pub mod files;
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
