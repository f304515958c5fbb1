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
mod console;
#[cfg(feature = "rmcp")]
mod foreign;
#[cfg(not(target_family = "wasm"))]
mod listen;
mod mcp;
mod metrics;
mod os_user;
mod paths;
mod proxy;
mod remote;
mod response;
mod router;
mod routes;
mod site;
mod stream;
mod unread_body;

pub(crate) use app::App;
pub use auth::Login;
pub(crate) use config::{Config, Placement, Plan};
#[cfg(not(target_family = "wasm"))]
pub(crate) use listen::Listener;
#[cfg(feature = "cli")]
pub(crate) use listen::bind;
