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
pub use incoming::{Notification, Packet, Request, RpcMessage, id_in};
pub use json::{Id, on_one_line};
pub use outgoing::{CachePolicy, Reply, Responder, notification, request};
pub use revision::Revision;
