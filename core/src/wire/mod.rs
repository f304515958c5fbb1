//! MCP's messages as serde types, and what differs between its revisions.

mod error;
mod incoming;
mod json;
mod outgoing;
pub mod params;
mod quote;
pub mod results;
mod revision;

pub use error::RpcError;
pub use incoming::{IncomingJson, Notification, Request, RpcMessage, read_id};
pub use json::{RequestId, to_single_line};
pub use outgoing::{CachePolicy, Reply, Responder, notification, request};
pub use revision::Revision;
