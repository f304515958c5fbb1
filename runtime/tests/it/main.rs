//! The runtime's tests. Each module has domains of its own, and names are unique across all.

mod arguments;
mod concurrency;
mod direct;
mod effects;
#[cfg(feature = "http")]
mod embedded;
mod extensions;
mod injection;
mod observers;
mod pipeline;
mod properties;
mod providers;
mod schemas;
mod seams;
#[cfg(feature = "http")]
mod server;

include!("features.rs");
