//! Serves what the macros have emitted. The linker collects those [entries](crate::entry) from
//! every crate of the program, and [`LinkedProvider`] lists them as the first provider of every
//! server.

mod adapters;
mod crates;
mod domains;
mod functions;
mod skills;

pub use crates::root_link;
pub use crates::{linked_identity, served_domains};
pub use domains::{DomainStartOptions, StartedDomains, known_settings, settings_of};
pub use functions::LinkedProvider;
