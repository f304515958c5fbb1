//! MCP's messages as serde types, and what differs between its revisions.

mod error;
mod incoming;
mod json;
mod outgoing;
pub mod params;
mod quote;
pub mod results;
mod revision;
pub mod tasks;

pub use error::{RpcError, excerpt};
pub use incoming::{Notification, Packet, Request, RpcMessage, id_in};
pub use json::{Id, decode, on_one_line};
pub use outgoing::{CachePolicy, Reply, Responder, notification, request};
pub use revision::Revision;
