//! State that outlives a call, and that replicas share: records that expire, and messages.
//!
//! [`open`] gives the [`Store`] that a URL names.
//!
//! ```
//! use std::time::Duration;
//! use toolrack::store::{self, Key, Put, Write};
//!
//! # #[tokio::main] async fn main() -> Result<(), store::StoreError> {
//! let store = store::open(Some("memory:"), "my-server", true)?.expect("a URL names a store");
//! let key = Key::new("greeting", "alice", "today");
//! let write = Write::new("hello", Duration::from_secs(60));
//!
//! assert!(matches!(store.put(&key, None, write.clone()).await?, Put::Stored(..)));
//! assert!(matches!(store.put(&key, None, write).await?, Put::Conflict(Some(_))));
//! # Ok(()) }
//! ```
//!
//! # A store of your own
//!
//! Implement [`Store`], which is unstable, and pass it to [`Builder::store`](crate::Builder::store).
//! [`Subscriptions`] delivers messages within the process. [`Write::check`] decides
//! whether a write conflicts or passes a limit. With the feature `store-suite`, `suite::run` tests the result.

#[cfg(feature = "store-suite")]
pub mod suite;

use std::sync::Arc;

pub use toolrack_core::store::*;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
use toolrack_extensions::sql_store;
#[cfg(feature = "postgres")]
pub use toolrack_extensions::sql_store::{postgres_failure, postgres_options};

/// The store that `url`, the value of `MCP_STORE_URL`, names for the server called `server`.
///
/// | `url` | Store |
/// |---|---|
/// | `memory:` | A new one, in this process. |
/// | `sqlite://FILE` | That file, with the feature `sqlite`. |
/// | `postgres://…` | That database, with the feature `postgres`. |
/// | None or blank, not `exposed` | With the feature `sqlite`, a file in the user's data directory, if there is one. Otherwise memory. |
/// | None or blank, `exposed` | None, since there may be replicas. |
///
/// This only reads the URL: nothing is created or connected until the store is first used. An error
/// names `MCP_STORE_URL`, and quotes nothing from it.
pub fn open(
    url: Option<&str>,
    server: &str,
    exposed: bool,
) -> Result<Option<Arc<dyn Store>>, StoreError> {
    open_for(url, server, exposed, String::new)
}

/// As [`open`]. In the default file, each `installation` has records of its own.
#[cfg_attr(not(feature = "sqlite"), expect(unused_variables))]
pub(crate) fn open_for(
    url: Option<&str>,
    server: &str,
    exposed: bool,
    installation: impl FnOnce() -> String,
) -> Result<Option<Arc<dyn Store>>, StoreError> {
    match url.map(str::trim).filter(|url| !url.is_empty()) {
        Some(url) => open_url(url, server)
            .map(Some)
            .map_err(|error| StoreError::new(format!("MCP_STORE_URL: {error}"))),
        None if exposed => Ok(None),
        None => {
            #[cfg(feature = "sqlite")]
            if let Some(store) = sql_store::open_default_sqlite(server, &installation()) {
                return Ok(Some(store));
            }
            Ok(Some(Arc::new(MemoryStore::default())))
        }
    }
}

#[cfg_attr(
    not(any(feature = "postgres", feature = "sqlite")),
    expect(unused_variables)
)]
fn open_url(url: &str, server: &str) -> Result<Arc<dyn Store>, StoreError> {
    let (scheme, rest) = url.split_once(':').unwrap_or((url, ""));
    let missing = |feature| {
        StoreError::new(format!(
            "this server was built without toolrack's feature `{feature}`; turn it on in Cargo.toml"
        ))
    };
    match scheme.to_ascii_lowercase().as_str() {
        "memory" if matches!(rest, "" | "//") => Ok(Arc::new(MemoryStore::default())),
        #[cfg(feature = "sqlite")]
        "sqlite" => sql_store::open_sqlite(rest, server),
        #[cfg(feature = "postgres")]
        "postgres" | "postgresql" => sql_store::open_postgres(url, server),
        other => Err(match other {
            "sqlite" => missing("sqlite"),
            "postgres" | "postgresql" => missing("postgres"),
            _ => StoreError::new("must be memory:, sqlite://FILE or postgres://HOST/DATABASE"),
        }),
    }
}
