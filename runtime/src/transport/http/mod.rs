//! HTTP. The server keeps nothing between requests, so any replica answers any of them.

#[cfg(not(target_family = "wasm"))]
mod activity;
mod app;
mod auth;
mod body;
mod catalog;
#[cfg(not(target_family = "wasm"))]
mod client_io;
mod config;
#[cfg(not(target_family = "wasm"))]
mod connection;
mod connection_info;
mod domain_challenge;
mod hosts;
#[cfg(not(target_family = "wasm"))]
mod listen;
mod mcp;
mod os_user;
mod paths;
mod response;
#[cfg(feature = "rmcp")]
mod rmcp;
mod router;
mod routes;
mod unread_body;

pub(crate) use app::App;
pub use auth::Login;
pub(crate) use auth::LoginFn;
pub(crate) use config::{Config, PendingConfig};
#[cfg(not(target_family = "wasm"))]
pub(crate) use listen::Listener;
#[cfg(feature = "cli")]
pub(crate) use listen::bind;
