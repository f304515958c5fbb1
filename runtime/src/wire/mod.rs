//! MCP's messages as serde types, and what differs between its revisions.

mod error;
mod incoming;
mod json;
mod outgoing;
pub(crate) mod params;
mod quote;
pub(crate) mod results;
mod revision;
pub(crate) mod tasks;

pub(crate) use error::{RpcError, excerpt};
pub(crate) use incoming::{Message, Notification, Packet, Request, id_in};
pub(crate) use json::{Id, decode, on_one_line};
pub(crate) use outgoing::{Cache, Reply, Responder, notification, request};
pub(crate) use revision::Revision;
