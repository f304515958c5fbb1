//! The core of [Toolrack](https://docs.rs/toolrack). Depend on `toolrack`, which re-exports what a
//! program names.
//!
//! It holds what a tool sees, MCP's messages, the catalog, the pipeline that every call takes, the
//! connection driver, and the seams that [`extension`]s are written on. It has no listener, SQL or
//! command line.

// With `internal`, items that no user sees are exported too. Without it, they have no caller. CI
// builds both ways, so each of these lints is checked by one of the two builds.
#![cfg_attr(feature = "internal", allow(missing_docs))]
#![cfg_attr(not(feature = "internal"), allow(dead_code, unused_imports))]

mod api;
mod call;
mod catalog;
mod connection;
mod entry;
pub mod extension;
#[cfg(feature = "internal")]
#[doc(hidden)]
pub mod internal;
mod lifecycle;
mod linked;
pub mod platform;
mod settings;
pub mod store;
pub mod unstable;
pub mod util;
mod wire;

pub use api::*;
pub use call::{Call, Finished, Next};
pub use catalog::{
    CallerResources, Definition, Example, Handler, Listing, Primitive, Prompt, Provider,
    ResourceTemplate, Spec, Tool,
};
pub use connection::Connection;
pub use extension::Extension;
pub use settings::StartupError;

/// What the macros' output refers to. Not part of the public API.
#[doc(hidden)]
pub mod __private {
    pub use crate::{entry::*, platform::linkme};
}
