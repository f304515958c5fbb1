//! The stores. Each runs the public suite, and then the tests of what only it promises.
//!
//! The tests on Postgres are ignored until `.ci/checks/store` runs them, with a throwaway server's
//! URL, without a path, in `STORE_TEST_POSTGRES_URL`.

mod broken;
mod builder;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub mod database;
#[cfg(feature = "sqlite")]
mod disk;
mod memory;
pub mod own_store;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "postgres")]
mod postgres_url;
#[cfg(feature = "postgres")]
pub mod proxy;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;
mod urls;
