//! The runtime's tests. Each module has domains of its own, and names are unique across all.

mod arguments;
mod authenticators;
mod concurrency;
mod direct;
mod effects;
mod embedded;
mod extensions;
mod fitting;
mod injection;
mod observers;
mod pipeline;
mod properties;
mod providers;
#[cfg(all(feature = "console", feature = "metrics"))]
mod routes;
mod schemas;
mod seams;
mod server;
mod store;
mod tasks;
#[cfg(feature = "tool-search")]
mod tool_search;
