//! Which store a URL names.

use std::sync::Arc;

#[cfg(any(feature = "postgres", feature = "sqlite"))]
use super::sql;
use super::{error::StoreError, interface::Store, memory::MemoryStore};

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
    match url.map(str::trim).filter(|url| !url.is_empty()) {
        Some(url) => named(url, server)
            .map(Some)
            .map_err(|error| StoreError::new(format!("MCP_STORE_URL: {error}"))),
        None if exposed => Ok(None),
        None => {
            #[cfg(feature = "sqlite")]
            if let Some(file) = sql::Sqlite::in_data_directory(server) {
                return Ok(Some(sql::SqlStore::shared(file, server)));
            }
            Ok(Some(Arc::new(MemoryStore::default())))
        }
    }
}

#[cfg_attr(
    not(any(feature = "postgres", feature = "sqlite")),
    expect(unused_variables)
)]
fn named(url: &str, server: &str) -> Result<Arc<dyn Store>, StoreError> {
    let (scheme, rest) = url.split_once(':').unwrap_or((url, ""));
    let missing = |feature| {
        StoreError::new(format!(
            "this server was built without toolrack's feature `{feature}`; turn it on in Cargo.toml"
        ))
    };
    match scheme.to_ascii_lowercase().as_str() {
        "memory" if matches!(rest, "" | "//") => Ok(Arc::new(MemoryStore::default())),
        #[cfg(feature = "sqlite")]
        "sqlite" => Ok(sql::SqlStore::shared(sql::Sqlite::parse(rest)?, server)),
        #[cfg(feature = "postgres")]
        "postgres" | "postgresql" => Ok(sql::SqlStore::shared(sql::Postgres::parse(url)?, server)),
        other => Err(match other {
            "sqlite" => missing("sqlite"),
            "postgres" | "postgresql" => missing("postgres"),
            _ => StoreError::new("must be memory:, sqlite://FILE or postgres://HOST/DATABASE"),
        }),
    }
}
