//! The transports. They move messages and establish who is calling, and know no MCP method.

#[cfg(feature = "http")]
pub(crate) mod http;
pub(crate) mod memory;
#[cfg(feature = "rmcp")]
pub(crate) mod rmcp;
#[cfg(not(target_family = "wasm"))]
pub(crate) mod stdio;
