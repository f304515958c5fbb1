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

mod caller_tokens;
mod config;
mod gateway;
mod http;
mod mcp;
mod names;
mod openapi;
mod served;
mod text;

pub use gateway::Gateway;
