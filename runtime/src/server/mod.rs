//! The builder, startup, and the running server.

mod builder;
mod handle;
#[cfg(feature = "cli")]
mod manifest;
mod start;
#[cfg(feature = "http")]
mod web;

pub use builder::Builder;
pub use handle::Server;
#[cfg(feature = "cli")]
pub(crate) use manifest::{DomainManifest, Manifest};
pub(crate) use start::Mode;
