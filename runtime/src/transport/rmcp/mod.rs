//! Our connection driver as an rmcp `ServerHandler`, for the transports of rmcp.

mod handler;
mod relay;

pub use handler::RmcpHandler;
