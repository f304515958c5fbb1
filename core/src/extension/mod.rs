//! Adding a capability to a server: methods, built-in tools, routes, authenticators, settings,
//! background work and hooks.
//!
//! Start at [`Extension`]. Tasks, truncation, tool search, the console, metrics and OAuth are all
//! written with what is here.

pub(crate) mod authenticator;
mod builder;
pub(crate) mod route;
mod server;
pub(crate) mod start;

pub use authenticator::{
    Audience, AuthError, Authenticator, Challenge, Denial, TokenReport, bearer_token,
};
pub use builder::Extension;
pub use route::{ByteStream, Route, RouteRequest, RouteResult, StreamResult};
pub use server::ServerHandle;

pub use crate::{
    api::{
        caller::{CallerSnapshot, CredentialId},
        claims::Claims,
        output::{CallResult, IntoBlocks, Payload},
    },
    call::ToolCall,
    catalog::{AnyPayload, Endpoint, EventFilter, Function, ToolOptions, check_domain, is_scope},
    connection::{ClientRequest, NotificationSender, Notifications},
    wire::RpcError,
};
