//! Calls a server's tools from its own process, as an agent loop or a REST route does.
//!
//! ```
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # use toolrack::{Caller, Ctx, Server, Tool, serde_json::{Value, json}};
//! # let tool = Tool::new("shop", "count_teapots", "Counts.").handler(|_: Ctx, _: Value| async { 12_u32 });
//! let server = Server::builder().tool(tool).without_environment().local_only().start().await?;
//! let client = server.client_as(Caller::user("ada"));
//! let count: u32 = client.call("count_teapots", json!({})).await?.json()?;
//! assert_eq!(count, 12);
//! # Ok(()) }
//! ```

mod error;
mod format;
mod handle;
mod question;
mod result;

pub use error::{ClientError, ErrorKind};
pub use format::ToolFormat;
pub use handle::Client;
pub use question::Question;
pub use result::ToolResult;

pub use crate::transport::memory::Progress;
