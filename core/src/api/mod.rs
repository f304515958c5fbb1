//! What tools see. Nothing here knows about the catalog or a transport.

pub(crate) mod caller;
pub(crate) mod capabilities;
pub(crate) mod claims;
mod content;
pub(crate) mod ctx;
pub(crate) mod deferred;
pub(crate) mod domain;
pub(crate) mod error;
pub(crate) mod error_snapshot;
mod finite;
mod icon;
pub(crate) mod mount;
mod notifier;
mod outcome;
pub(crate) mod output;
pub(crate) mod output_access;
mod page;
mod redactor;
mod secret;
pub(crate) mod states;

pub use caller::Caller;
pub use content::{
    Annotations, Audio, Content, Image, Message, Resource, ResourceLink, ResourcePage, Role,
};

pub use ctx::{Answer, Ask, AskToOpen, Ctx, FromCall, LogLevel, Root, Sample, Steps};
pub use domain::{Domain, FromSettings, StartError, Startup};
pub(crate) use domain::{DomainId, StartFailure};
pub use error::{ExpectedError, ToolError};
pub use icon::{Icon, Theme};
pub(crate) use mount::Mount;
pub(crate) use notifier::ChangeSink;
pub use notifier::{Notifier, RefreshError};
pub use outcome::{Outcome, Refusal};
pub use output::{Json, Output, PromptOutput, ResourceOutput, ToolOutput};
pub use page::{CursorPage, Page, Paging};
pub use redactor::Redactor;
pub use secret::Secret;
pub(crate) use states::{DomainState, DomainStates};
pub(crate) use toolrack_schema::SchemaFn;
