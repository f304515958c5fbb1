//! A library with a tool and a `link!`, for the programs of this package. Each of those links it or
//! another library in its own way, and `tests/it/crates.rs` runs them.

use std::process::ExitCode;

// Linked without being named, as the dependency of a dependency would be.
use fixture_twin as _;
use toolrack::prelude::*;

toolrack::link!(
    handbook as docs,
    #[exclude]
    fixture_twin
);

#[mcp_domain]
struct Till;

/// Opens the till.
#[mcp_tool(domain = "till")]
async fn open_till() {}

/// Runs the server's command line.
pub fn run() -> ExitCode {
    toolrack::Server::builder().run_main()
}

/// What a program may want without the tools.
pub fn greeting() -> String {
    "Hello".to_owned()
}

/// `fixture-orders` exports a macro of this name too.
#[macro_export]
macro_rules! currency {
    () => {
        "USD"
    };
}
