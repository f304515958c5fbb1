//! HTTP. The server keeps nothing between requests, so any replica answers any of them.

mod app;
mod auth;
mod body;
mod catalog;
mod config;
#[cfg(not(target_family = "wasm"))]
mod connection;
mod extension_routes;
mod hosts;
#[cfg(not(target_family = "wasm"))]
mod idle;
#[cfg(not(target_family = "wasm"))]
mod listen;
mod mcp;
mod os_user;
mod paths;
#[cfg(not(target_family = "wasm"))]
mod patience;
mod remote;
mod reply_order;
#[cfg(not(target_family = "wasm"))]
mod requests;
mod response;
#[cfg(feature = "rmcp")]
mod rmcp;
mod router;
mod routes;
#[cfg(not(target_family = "wasm"))]
mod socket;
mod stream;
mod unread_body;

pub(crate) use app::App;
pub use auth::Login;
pub(crate) use auth::LoginFn;
pub(crate) use config::{Config, PendingConfig};
#[cfg(not(target_family = "wasm"))]
pub(crate) use listen::Listener;
#[cfg(feature = "cli")]
pub(crate) use listen::bind;
