//! The tools, prompts and resources that the official MCP conformance suite expects, under the
//! names that it calls. `cargo run --example conformance --features skills` serves them at
//! `/conformance/mcp`.

#![forbid(unsafe_code)]

mod changes;
mod narrowed;
mod pixel;
mod prompts;
mod questions;
mod resources;
mod tasks;
mod tools;

use std::process::ExitCode;

use toolrack::{Server, prelude::*};

use pixel::PNG;

/// The fixtures of the MCP conformance suite.
#[mcp_domain(skills = "skills")]
struct Conformance;

toolrack::link!();

#[tokio::main]
async fn main() -> ExitCode {
    Server::builder()
        .provider(changes::Toggled)
        .middleware(tasks::ask_before_the_task)
        .run_cli()
        .await
}
