//! Turns annotated async functions into a production MCP server.
//!
//! ```no_run,standalone_crate
//! use toolrack::prelude::*;
//!
//! /// Small arithmetic helpers.
//! #[mcp_domain]
//! struct Math;
//!
//! /// Adds two numbers.
//! #[mcp_tool(domain = "math", read_only)]
//! async fn add_numbers(a: f64, b: f64) -> f64 {
//!     a + b
//! }
//!
//! toolrack::main!();
//! # #[cfg(any())] fn main() {}
//! ```
//!
//! Start at [`mcp_tool`] and [`mcp_domain`]. [`Ctx`] is the call that a tool is serving,
//! [`ToolError`] is how it fails, [`Builder`] puts tools inside your own app, and [`testing`] tests
//! them. The manual is in the repository's `docs` folder.
//!
//! | Feature | Adds |
//! |---|---|
//! | `cli` (default) | The command line: [`main!`] and [`Builder::run_cli`] |
//! | `http` (default) | Serving HTTP, on its own or as a router |
//! | `tasks` (default) | The options `task`, `resume` and `at_most_once` |
//! | `truncation` (default) | The option `max_result`, and `MCP_MAX_RESULT_CHARS` |
//! | `fields` (default) | The option `fields` |
//! | `console`, `metrics` (default) | The routes `/console` and `/metrics` |
//! | `embeddings` | `MCP_EMBEDDINGS_URL`, which ranks a tool search by meaning too |
//! | `events` | [`mcp_event`]: events that clients poll, stream or get by webhook |
//! | `files` | `Upload` and `Download`: files in and out of a tool |
//! | `install` | The commands `install`, `uninstall`, `bundle` and `server-json` |
//! | `logging` | [`logging`], the command line's log format for other hosts. `cli` turns it on |
//! | `oauth` | Access tokens from an OAuth provider |
//! | `otel` | Traces over OTLP |
//! | `postgres` | A [`store`] on Postgres, which replicas share |
//! | `rmcp` | The tools as a `ServerHandler`, for any transport of rmcp |
//! | `sign-in` | Signing in with GitHub, Google or another provider, and tools that act as the user |
//! | `skills` | `#[mcp_domain(skills = "...")]` |
//! | `sqlite` | A [`store`] in a file, which the processes of one machine share |
//! | `store-suite` | `store::suite`, the tests for a [`store`] of your own |
//! | `tool-search` | `MCP_TOOL_SEARCH`, a search in place of a long list of tools |

// The macros name this crate `toolrack`, and unit tests use them.
#[cfg(test)]
extern crate self as toolrack;

#[cfg(feature = "cli")]
mod cli;
pub mod client;
#[cfg_attr(not(feature = "files"), doc(hidden))]
pub mod files;
#[cfg(feature = "logging")]
pub mod logging;
mod server;
mod settings;
pub mod store;
pub mod testing;
mod transport;

#[cfg(feature = "http")]
pub use axum;
pub use client::Client;
#[cfg_attr(feature = "files", doc(inline))]
#[cfg_attr(not(feature = "files"), allow(deprecated))]
pub use files::{Download, Upload};
pub use server::{Builder, Server};
#[doc(hidden)]
pub use toolrack_core::__private;
pub use toolrack_core::{
    Annotations, Answer, Ask, AskToOpen, Audio, Call, Caller, CallerResources, Connection, Content,
    Ctx, CursorPage, Definition, Domain, Example, ExpectedError, Extension, Finished, FromCall,
    FromSettings, Handler, Icon, Image, Json, Listing, LogLevel, Message, Next, Notifier, Outcome,
    Output, Page, Paging, Primitive, Prompt, PromptOutput, Provider, Redactor, RefreshError,
    Refusal, Resource, ResourceLink, ResourceOutput, ResourcePage, ResourceTemplate, Role, Root,
    Sample, Secret, Spec, StartError, Startup, StartupError, Steps, Theme, Tool, ToolError,
    ToolOutput, extension, platform, util::is_loopback_host,
};
pub use toolrack_macros::{
    ExpectedError, link, main, mcp_domain, mcp_event, mcp_prompt, mcp_resource, mcp_tool, mcp_tools,
};
#[cfg(feature = "http")]
pub use transport::http::Login;
#[cfg(feature = "rmcp")]
pub use transport::rmcp::RmcpHandler;
pub use {http, schemars, serde, serde_json, tokio};

/// Events that clients poll, stream or get by webhook. Declare one with [`mcp_event`].
///
/// ```standalone_crate
/// use toolrack::{prelude::*, serde_json::json, testing::TestClient};
///
/// /// The shop's orders.
/// #[mcp_domain]
/// struct Orders;
///
/// #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
/// struct Shipped {
///     id: u32,
/// }
///
/// /// An order has shipped.
/// #[mcp_event(domain = "orders", name = "order.shipped")]
/// fn order_shipped(event: &Shipped, id: Option<u32>) -> bool {
///     id.is_none_or(|id| id == event.id)
/// }
///
/// /// Ships an order.
/// #[mcp_tool(domain = "orders")]
/// async fn ship_order(ctx: &Ctx, id: u32) -> Result<(), ToolError> {
///     ctx.emit(Shipped { id }).await
/// }
///
/// # #[tokio::main] async fn main() {
/// let client = TestClient::new().await;
/// let mut shipped = client.subscribe("order.shipped", json!({ "id": 7 })).await;
/// client.call("ship_order", json!({ "id": 7 })).await;
/// assert_eq!(shipped.received().await, [json!({ "id": 7 })]);
/// # }
/// ```
#[cfg(feature = "events")]
pub mod events {
    pub use toolrack_extensions::events::{Audience, Emit};
}

/// Signing in, and tools that act as the user. Start at [`Builder::sign_in`] and [`Builder::account`].
#[cfg(feature = "sign-in")]
pub mod sign_in {
    pub use toolrack_extensions::sign_in::{AccessToken, Account, GrantInfo, Profile, SignIn};
}

/// What most files that define tools need.
pub mod prelude {
    #[cfg(feature = "events")]
    pub use crate::events::Emit;
    #[cfg_attr(not(feature = "files"), allow(deprecated))]
    pub use crate::files::{Download, Upload};
    #[cfg(feature = "sign-in")]
    pub use crate::sign_in::AccessToken;
    pub use crate::{
        Answer, Caller, Content, Ctx, CursorPage, ExpectedError, FromCall, FromSettings, Json,
        Message, Page, Paging, Secret, StartError, Startup, ToolError, mcp_domain, mcp_event,
        mcp_prompt, mcp_resource, mcp_tool, mcp_tools,
    };
}
