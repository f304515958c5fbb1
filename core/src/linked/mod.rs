//! What the macros emit, as the first [`Provider`](crate::Provider) of every server.

mod adapters;
mod crates;
mod domains;
mod embedded;
mod functions;

pub use crates::root_link;
pub use crates::{linked_identity, served_domains};
pub use domains::{DomainStartOptions, StartedDomains, known_settings, settings_of};
pub use functions::LinkedProvider;
