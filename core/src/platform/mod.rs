//! Clocks, timers and tasks that work on every target.
//!
//! Natively these are Tokio's own. On WebAssembly, where Tokio's and the standard library's panic,
//! they run on JavaScript's event loop. A tool that uses them has one source for both.
//!
//! ```
//! use std::time::Duration;
//! use toolrack::platform::{sleep, timeout};
//!
//! # #[tokio::main] async fn main() {
//! let slow = sleep(Duration::from_secs(3600));
//! assert!(timeout(Duration::from_millis(1), slow).await.is_err());
//! # }
//! ```

#[cfg_attr(target_family = "wasm", path = "wasm/mod.rs")]
#[cfg_attr(not(target_family = "wasm"), path = "native.rs")]
mod target;

pub use target::*;
