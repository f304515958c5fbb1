//! The data that the macros emit, and the linkme slices that collect it from every crate.
//!
//! `#[mcp_tool]` adds a [`FunctionEntry`] to [`FUNCTIONS`], `#[mcp_domain]` a [`DomainEntry`] to
//! [`DOMAINS`], and `link!` a [`LinkEntry`] to [`LINKS`]. The module `linked` turns them into
//! definitions at startup. Users' crates reach these items as `toolrack::__private`.

#![expect(missing_docs, reason = "hidden from users")]

mod args;
mod bounds;
mod domain;
mod embedded;
mod event;
mod function;
mod inject;
mod shim;
mod type_checks;

pub use args::*;
pub use bounds::*;
pub use domain::*;
pub use embedded::*;
pub use event::*;
pub use function::*;
pub use inject::*;
pub use shim::*;
pub use toolrack_macros::define_claim;
pub use type_checks::*;

pub use crate::api::{domain::DomainId, error::EXPECTED_ERRORS, output::Data, states::DomainState};
use crate::platform::linkme::distributed_slice;

#[distributed_slice]
pub static FUNCTIONS: [FunctionEntry];

#[distributed_slice]
pub static DOMAINS: [DomainEntry];

#[distributed_slice]
pub static LINKS: [LinkEntry];

/// Where an item is written.
#[derive(Clone, Copy, Debug)]
pub struct SourceLocation {
    pub file: &'static str,
    pub line: u32,
    /// `module_path!()`, whose first segment is the crate.
    pub module: &'static str,
    pub target: CrateType,
}

/// What an item's crate is compiled as.
#[derive(Clone, Copy, Debug)]
pub enum CrateType {
    /// Something that another crate can depend on.
    Library,
    /// A binary, an example, or a `cdylib` such as a Worker.
    Program {
        package: &'static str,
    },
    Test,
}

impl std::fmt::Display for SourceLocation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// One `main!` or `link!`.
pub struct LinkEntry {
    /// The user's package, which names the server.
    pub package: &'static str,
    pub version: &'static str,
    /// From `Cargo.toml`, as are the next three. Each may be empty.
    pub description: &'static str,
    pub authors: &'static str,
    pub repository: &'static str,
    pub license: &'static str,
    /// The crates to serve, by the names that they give themselves.
    pub crates: &'static [&'static str],
    /// Each of those that is followed by `as`, and its prefix.
    pub prefixes: &'static [(&'static str, &'static str)],
    /// The crates that are marked `#[exclude]`.
    pub excluded: &'static [&'static str],
    /// The excluded crates that are not direct dependencies, whose names the compiler could not
    /// check.
    pub unchecked: &'static [&'static str],
    /// Whether its crate is deployed by itself, as a Worker is, even if it is a library too.
    pub is_cdylib: bool,
    pub source: SourceLocation,
}
