//! The stores on SQLite and on Postgres.
//!
//! A hosted Postgres is up to 80 ms away, so round trips are what counts. Operations that wait at
//! the same time go as one batch, and a batch is one statement with one commit. No batch waits for
//! a row that another has locked.
//!
//! Each file uses only those below it:
//!
//! | File | Job |
//! |---|---|
//! | `sqlite`, `postgres` | Connect to one database, give its SQL dialect, and write a batch. |
//! | `store` | Implements `Store`, and starts the background tasks at the first use. |
//! | `log` | The statements on the ordered log. |
//! | `records`, `mailbox` | The statements on records, and those on messages between processes. |
//! | `sweep` | Erases expired rows. |
//! | `batch` | Gathers operations into batches, in turn by owner, and sheds the excess. |
//! | `database`, `pool` | Keep connections, give each statement a deadline, and back off. |
//! | `format` | Checks the format version, and migrates. |
//! | `backend`, `change`, `failure` | What hides the differences between the two databases. |

mod backend;
mod batch;
mod change;
mod database;
mod failure;
mod format;
mod log;
mod mailbox;
mod pool;
#[cfg(feature = "postgres")]
mod postgres;
mod records;
#[cfg(feature = "sqlite")]
mod sqlite;
mod store;
mod sweep;

#[cfg(feature = "postgres")]
pub use postgres::{open_postgres, postgres_failure, postgres_options};
#[cfg(feature = "sqlite")]
pub use sqlite::{open_default_sqlite, open_sqlite};
