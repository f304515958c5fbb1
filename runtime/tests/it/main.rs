//! The runtime's tests. Each module has domains of its own, and names are unique across all.
//! List a feature's module in `features.rs` too, so that it also runs with that feature alone.

mod arguments;
mod authenticators;
mod client;
mod concurrency;
mod direct;
mod effects;
#[cfg(feature = "http")]
mod embedded;
#[cfg(feature = "http")]
mod errors;
#[cfg(feature = "events")]
mod events;
mod examples;
mod extensions;
#[cfg(feature = "fields")]
mod fields;
#[cfg(feature = "truncation")]
mod fitting;
mod injection;
mod methods;
mod missing_features;
mod mounts;
mod names;
mod observers;
#[cfg(feature = "tasks")]
mod outages;
mod outputs;
mod pipeline;
mod properties;
mod providers;
#[cfg(all(feature = "console", feature = "metrics"))]
mod routes;
mod schemas;
mod seams;
#[cfg(feature = "http")]
mod server;
#[cfg(feature = "sign-in")]
mod sign_in;
mod store;
#[cfg(feature = "tasks")]
mod tasks;
#[cfg(feature = "tool-search")]
mod tool_search;
mod unlisted;
