//! The builder, startup, and the running server.

mod builder;
#[cfg(feature = "events")]
mod events;
mod extensions;
#[cfg(feature = "files")]
mod files;
mod handle;
mod limits;
#[cfg(feature = "cli")]
mod manifest;
mod security_schemes;
#[cfg(not(target_family = "wasm"))]
mod serve;
#[cfg(feature = "sign-in")]
mod sign_in;
mod start;
mod store;
#[cfg(feature = "http")]
mod web;

pub use builder::Builder;
pub use handle::Server;
#[cfg(feature = "cli")]
pub(crate) use manifest::{Authentication, DomainManifest, Manifest};
pub(crate) use start::Mode;
