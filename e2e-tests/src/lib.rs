//! Starts a Toolrack binary and talks to it, over HTTP or stdio. Each process has an empty
//! environment and a folder of its own, and is killed when its handle is dropped.

mod events;
mod http;
mod program;
mod rpc;
mod stdio;

pub use events::Events;
pub use http::{HttpServer, Post, Reply};
pub use program::{Finished, Process, Program};
pub use rpc::{MODERN, legacy_request, request, text_of};
pub use stdio::StdioServer;

/// Only a hang takes this long.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);

/// Waits for `work`, and fails the test instead of hanging.
pub async fn patiently<T>(what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work)
        .await
        .unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

#[cfg(doctest)]
mod manual {
    include!(concat!(env!("OUT_DIR"), "/manual.rs"));
}
