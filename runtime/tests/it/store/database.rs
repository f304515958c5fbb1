//! An empty database for one test.

use std::sync::Arc;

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

    #[cfg(feature = "postgres")]
    pub async fn postgres() -> Self {
        use sqlx::{AssertSqlSafe, ConnectOptions, Executor};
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
