//! The stores on SQLite and on Postgres, which run the same statements.
//!
//! Each file uses only those below it:
//!
//! | File | Job |
//! |---|---|
//! | `sqlite`, `postgres` | Connect to one database, and give its SQL dialect. |
//! | `store` | Implements `Store`, and starts the background tasks at the first use. |
//! | `records`, `mailbox` | The statements on records, and those on messages between processes. |
//! | `sweep`, `usage` | Erase expired rows, and keep the sums of stored bytes. |
//! | `database` | Pools connections, and gives each transaction a deadline. |
//! | `format` | Checks the format version, and migrates. |
//! | `backend` | The traits that hide the differences between the two databases. |

mod backend;
mod database;
mod format;
mod mailbox;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "postgres")]
mod postgres_url;
mod records;
#[cfg(feature = "sqlite")]
mod sqlite;
mod store;
mod sweep;
mod usage;

#[cfg(feature = "postgres")]
pub use postgres::open_postgres;
#[cfg(feature = "postgres")]
pub use postgres_url::{postgres_failure, postgres_options};
#[cfg(feature = "sqlite")]
pub use sqlite::{open_default_sqlite, open_sqlite};
