//! Serves other MCP servers and OpenAPI documents as domains of a Toolrack server, behind its
//! validation, keys, scopes and audit.
//!
//! ```
//! use toolrack::Server;
//! use toolrack_gateway::Gateway;
//!
//! let builder = Server::builder().provider(Gateway::from_file("mcp.json"));
//! ```
//!
//! The file is an MCP client's configuration. `docs/reference/gateway.md` in the repository describes it.

mod caller_key;
mod caller_tokens;
mod config;
mod contract;
mod curation;
mod gateway;
mod http;
mod load;
mod mcp;
mod metrics;
mod names;
mod openapi;
mod running;
mod served;
mod status;
mod text;
mod watched;

pub use gateway::Gateway;
