//! SQLite: a private file, which several processes can share.

mod backend;
mod disk;
mod location;
mod write;

pub use location::{open_default_sqlite, open_sqlite};
