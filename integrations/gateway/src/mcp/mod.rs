//! Another MCP server, reached through rmcp's client.

mod child;
mod definitions;
mod discreet;
mod link;
mod lists;
mod relay;
mod supervisor;
mod tap;

pub(crate) use supervisor::keep_connected;
