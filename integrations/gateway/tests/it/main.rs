//! The gateway, inside a real server and in front of upstreams on loopback.

mod apps;
#[cfg(all(unix, feature = "sign-in"))]
mod caller_tokens;
#[cfg(unix)]
mod child_process;
#[cfg(unix)]
mod children;
mod curation;
#[cfg(unix)]
mod editors;
mod file;
mod lists;
mod log;
mod mcp;
mod openapi_answers;
mod openapi_files;
mod openapi_redirects;
mod openapi_requests;
mod openapi_tools;
mod questions;
mod relaying;
#[cfg(unix)]
mod reloading;
mod secrets;
#[cfg(unix)]
mod sessions;
mod stand_in;
mod subscriptions;
mod support;
mod tasks;
mod upstream;
