//! Tests tools in memory. A [`TestClient`] goes through the real protocol and pipeline, and a
//! [`TestCtx`] lets a test call the function itself.
//!
//! ```standalone_crate
//! # use toolrack::prelude::*;
//! use toolrack::{serde_json::json, testing::TestClient};
//! # /// Arithmetic.
//! # #[mcp_domain]
//! # struct Math;
//! # /// Adds two numbers.
//! # #[mcp_tool(domain = "math")]
//! # async fn add_numbers(a: f64, b: f64) -> f64 { a + b }
//! # #[tokio::main]
//! # async fn main() {
//! let client = TestClient::new().await;
//! let result = client.call("add_numbers", json!({ "a": 2, "b": 3 })).await;
//! assert_eq!(result.json::<f64>(), 5.0);
//! # }
//! ```

mod client;
mod ctx;
#[cfg(feature = "events")]
mod events;
#[cfg(feature = "files")]
mod files;
mod request;

pub use client::{TestClient, TestResult};
pub use ctx::TestCtx;
#[cfg(feature = "events")]
pub use events::TestSubscription;

pub use crate::client::Progress;
