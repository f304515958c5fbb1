//! Serves another MCP server, the upstream, through rmcp's client.
//!
//! `supervisor` keeps one common connection open, reads the upstream's lists over it, and has
//! `definitions` turn them into tools, prompts and resources. A call of one of those runs `relay`,
//! which asks `upstream` for a connection: the common one, or the caller's own from `sessions`.
//! `connection` opens either kind, `round` takes the call as far as its result or its next
//! questions, and `client` sends each request.

mod calls;
mod capabilities;
mod changes;
mod child;
mod client;
mod connection;
mod definitions;
mod errors;
mod handler;
mod http_client;
mod json;
mod lists;
mod lock;
mod recorded;
mod relay;
mod renames;
mod resources;
mod round;
mod sessions;
mod subscriptions;
mod supervisor;
mod transport;
mod upstream;
mod waiting;

pub(crate) use supervisor::keep_connected;
