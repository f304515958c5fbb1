//! Adding a capability to a server: methods, built-in tools, settings, background work and hooks.
//!
//! Start at [`Extension`]. Tasks, truncation, tool search, the console, metrics and OAuth are all
//! written with what is here.

mod builder;
mod server;
pub(crate) mod start;

pub use builder::Extension;
pub use server::ServerHandle;

pub use crate::{
    api::output::{CallResult, Payload},
    call::ToolCall,
    catalog::{Endpoint, Function, ToolOptions},
    connection::{ClientRequest, Notifications},
    wire::RpcError,
};
