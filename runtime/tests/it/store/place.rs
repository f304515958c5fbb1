//! An empty store for one test, and what the tests share.

use std::{sync::Arc, time::Duration};

use futures_util::StreamExt;
use tempfile::TempDir;
use toolrack::store::{self, Event, Key, Put, Store, Subscription, Version, Write};

pub const LONG: Duration = Duration::from_secs(600);
pub const SHORT: Duration = Duration::from_millis(20);

pub struct Place {
    pub url: String,
    first: Arc<dyn Store>,
    _folder: Option<TempDir>,
}

impl Place {
    pub fn memory() -> Self {
        Self::at("memory:".into(), None)
    }

    #[cfg(feature = "sqlite")]
    pub fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        let url = format!("sqlite://{}/new/store.db", folder.path().display());
        Self::at(url, Some(folder))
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
        Self::at(format!("{server}/{name}"), None)
    }

    fn at(url: String, _folder: Option<TempDir>) -> Self {
        let first = open(&url, "test");
        Self {
            url,
            first,
            _folder,
        }
    }

    /// The store as another replica has it. In memory there is only the one.
    pub fn replica(&self) -> Arc<dyn Store> {
        if self.first.is_shared() {
            open(&self.url, "test")
        } else {
            self.first.clone()
        }
    }
}

pub fn open(url: &str, server: &str) -> Arc<dyn Store> {
    store::open(Some(url), server, true).unwrap().unwrap()
}

pub fn key(owner: &str, id: impl ToString) -> Key {
    Key::new("task", owner, id.to_string())
}

pub fn write(value: impl Into<Vec<u8>>) -> Write {
    Write::new(value, LONG)
}

#[track_caller]
pub fn stored(put: Result<Put, store::StoreError>) -> Version {
    match put {
        Ok(Put::Stored(version)) => version,
        other => panic!("not stored: {other:?}"),
    }
}

/// Waits until whatever was given `SHORT` is over.
pub async fn outlast() {
    tokio::time::sleep(SHORT * 2).await;
}

pub fn message(text: impl AsRef<[u8]>) -> Event {
    Event::Message(text.as_ref().into())
}

pub async fn next(subscription: &mut Subscription) -> Event {
    let next = tokio::time::timeout(Duration::from_secs(30), subscription.next());
    next.await.expect("an event").unwrap()
}

pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..1500 {
        if holds().await {
            return;
        }
        tokio::time::sleep(SHORT).await;
    }
    panic!("it never came true that {what}");
}
