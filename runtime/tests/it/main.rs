//! The runtime's tests. Each module has domains of its own, and names are unique across all.

mod arguments;
mod embedded;
mod pipeline;
mod properties;
mod schemas;
mod store;
