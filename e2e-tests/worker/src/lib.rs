//! The conformance suite's fixtures, and tools that probe what differs in a Worker.

#![cfg(target_family = "wasm")]
#![forbid(unsafe_code)]

#[path = "../../../runtime/examples/conformance/changes.rs"]
mod changes;
#[path = "../../../runtime/examples/conformance/pixel.rs"]
mod pixel;
mod probe;
#[path = "../../../runtime/examples/conformance/prompts.rs"]
mod prompts;
#[path = "../../../runtime/examples/conformance/questions.rs"]
mod questions;
#[path = "../../../runtime/examples/conformance/resources.rs"]
mod resources;
#[path = "../../../runtime/examples/conformance/tools.rs"]
mod tools;

use toolrack::{Server, prelude::*};

use pixel::PNG;
use probe::{Payments, Probe};

/// The fixtures of the MCP conformance suite.
#[mcp_domain(skills = "../../../runtime/examples/conformance/skills")]
struct Conformance;

toolrack_workers::main!(toolrack_basics; Server::builder().provider(changes::Toggled).observe(probe::audit));
