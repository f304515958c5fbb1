//! The transports. They move messages and establish who is calling, and know no MCP method.

pub(crate) mod http;
#[cfg(feature = "rmcp")]
pub(crate) mod rmcp;
pub(crate) mod stdio;
