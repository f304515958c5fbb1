//! Serves what the macros have emitted. The linker collects those [entries](crate::entry) from
//! every crate of the program, and [`LinkedProvider`] lists them as the first provider of every
//! server.

mod adapters;
mod crates;
mod domains;
mod events;
mod functions;
mod instances;
mod skills;

pub use crates::{linked_identity, root_link};
pub use domains::{DomainStartOptions, StartedDomains, known_settings};
pub use functions::LinkedProvider;
