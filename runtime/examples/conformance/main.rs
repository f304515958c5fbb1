//! The tools, prompts and resources that the official MCP conformance suite expects, under the
//! names that it calls. `cargo run --example conformance --features skills` serves them at
//! `/conformance/mcp`.

#![forbid(unsafe_code)]

mod changes;
mod prompts;
mod questions;
mod resources;
mod tasks;
mod tools;

use std::process::ExitCode;

use toolrack::{Server, prelude::*};

/// The fixtures of the MCP conformance suite.
#[mcp_domain(skills = "skills")]
struct Conformance;

/// One red pixel.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x02\0\0\0\x90wS\xde\
    \0\0\0\x0cIDATx\x9cc\xf8\xcf\xc0\0\0\x03\x01\x01\0\xc9\xfe\x92\xef\0\0\0\0IEND\xaeB`\x82";

toolrack::link!();

#[tokio::main]
async fn main() -> ExitCode {
    Server::builder()
        .provider(changes::Toggled)
        .middleware(tasks::ask_before_the_task)
        .run_cli()
        .await
}
