//! The store on SQLite and on Postgres, which run the same statements.

mod database;
mod driver;
mod format;
mod mailbox;
mod names;
#[cfg(feature = "postgres")]
mod postgres;
mod records;
#[cfg(feature = "sqlite")]
mod sqlite;
mod store;
mod sweep;
mod usage;

#[cfg(feature = "postgres")]
pub(super) use postgres::Postgres;
#[cfg(feature = "sqlite")]
pub(super) use sqlite::Sqlite;
pub(super) use store::SqlStore;
