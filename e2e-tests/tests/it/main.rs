//! The runtime, through a real process.

mod authoring;
mod back_office;
mod cli;
mod contract;
mod exposed;
mod http;
mod install;
mod lifecycle;
#[cfg(unix)]
mod logging;
mod migrating;
mod own_main;
mod ported;
mod protocol;
mod secrets;
mod settings;
mod stdio;

use toolrack_e2e_tests::Program;

/// The fixture binary, serving these domains.
fn fixture(domains: &str) -> Program {
    Program::new(env!("CARGO_BIN_EXE_fixture")).env("MCP_DOMAINS", domains)
}
