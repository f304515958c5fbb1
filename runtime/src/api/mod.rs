//! What tools see. Nothing here knows about schemas, the registry or a transport.

mod caller;
mod content;
pub(crate) mod ctx;
mod domain;
pub(crate) mod error;
mod finite;
mod output;
mod page;
mod redactor;
mod secret;

pub use caller::Caller;
pub use content::{Audio, Content, Image, Message, Resource, ResourceLink};
pub use ctx::{Answer, Ask, Ctx, LogLevel, Root, Sample, Steps};
pub(crate) use domain::StartFailure;
pub use domain::{Domain, FromSettings, StartError, Startup};
pub use error::{ExpectedError, ToolError};
pub(crate) use output::Payload;
pub use output::{Json, Output, PromptOutput, ResourceOutput, ToolOutput};
pub use redactor::Redactor;
pub use page::{CursorPage, Page, Paging};
pub use secret::Secret;
pub(crate) use toolrack_schema::SchemaFn;
