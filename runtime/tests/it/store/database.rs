//! An empty database for one test.

use std::sync::Arc;

use sqlx::{AssertSqlSafe, Connection, Executor, Row, SqliteConnection};
use tempfile::TempDir;
pub use toolrack::store::suite::helpers::*;
use toolrack::store::{self, Store};

pub struct Database {
    pub url: String,
    _folder: Option<TempDir>,
}

impl Database {
    #[cfg(feature = "sqlite")]
    pub fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        let url = format!("sqlite://{}/new/store.db", folder.path().display());
        Self {
            url,
            _folder: Some(folder),
        }
    }

    /// In a folder that exists.
    #[cfg(feature = "sqlite")]
    pub fn file(path: &std::path::Path) -> Self {
        Self {
            url: format!("sqlite://{}?mode=rwc", path.display()),
            _folder: None,
        }
    }

    #[cfg(feature = "postgres")]
    pub async fn postgres() -> Self {
        use sqlx::ConnectOptions;
        let server = std::env::var("STORE_TEST_POSTGRES_URL").unwrap();
        let name = format!("store_{}", fastrand::u64(..));
        let options = store::postgres_options(&format!("{server}/postgres")).unwrap();
        let mut admin = options.connect().await.unwrap();
        let create = AssertSqlSafe(format!("CREATE DATABASE {name}"));
        admin.execute(create).await.unwrap();
        Self {
            url: format!("{server}/{name}"),
            _folder: None,
        }
    }

    /// The store as another replica has it.
    pub fn replica(&self) -> Arc<dyn Store> {
        open(&self.url, "test")
    }
}

pub fn open(url: &str, server: &str) -> Arc<dyn Store> {
    store::open(Some(url), server, true).unwrap().unwrap()
}

/// Runs a statement directly on the database, and returns the number in its last row.
pub async fn sql(database: &Database, statement: &str) -> Option<i64> {
    #[cfg(feature = "postgres")]
    if let Ok(options) = toolrack::store::postgres_options(&database.url) {
        let mut connection = sqlx::PgConnection::connect_with(&options).await.unwrap();
        let rows = connection
            .fetch_all(AssertSqlSafe(statement))
            .await
            .unwrap();
        return rows.last().map(|row| row.get(0));
    }
    let mut connection = SqliteConnection::connect(&database.url).await.unwrap();
    let rows = connection
        .fetch_all(AssertSqlSafe(statement))
        .await
        .unwrap();
    rows.last().map(|row| row.get(0))
}
