//! Serves another MCP server, the upstream, through rmcp's client.
//!
//! `supervisor` keeps one common connection open, reads the upstream's lists over it, and has
//! `definitions` turn them into tools, prompts and resources. A call of one of those runs `relay`,
//! which asks `upstream` for a connection: the common one, or the caller's own from `sessions`.
//! `connection` opens either kind, and `client` sends requests on it.

mod caller_key;
mod changes;
mod child;
mod client;
mod connection;
mod definitions;
mod errors;
mod http_client;
mod lists;
mod recorded;
mod relay;
mod resources;
mod sessions;
mod supervisor;
mod transport;
mod upstream;

pub(crate) use supervisor::keep_connected;
