//! Postgres, reached directly or through a pooler in transaction mode.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::future::BoxFuture;
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection as _, Executor, PgConnection,
    postgres::{PgConnectOptions, PgListener, PgPoolOptions},
};
use tokio::{sync::watch, time::timeout};
use toolrack_core::store::{Store, StoreError, StoreFuture};

use super::{
    backend::{self, Backend, Dialect, connection},
    database::STORE_TIMEOUT,
    postgres_url::{postgres_failure, postgres_options},
    store::SqlStore,
};

const DIALECT: Dialect = Dialect {
    begin_read: "BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY; SET LOCAL statement_timeout = '3s'",
    // A process that freezes, or is cut off, must not keep its locks.
    begin_write: "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = '3s';
                  SET LOCAL idle_in_transaction_session_timeout = '3s'",
    max_writers: 4,
    poll_interval: Duration::from_millis(100),
    placeholders: &[
        (
            "{now}",
            "CAST(FLOOR(EXTRACT(EPOCH FROM statement_timestamp()) * 1000) AS BIGINT)",
        ),
        ("{lock}", "FOR UPDATE"),
        ("{lock or skip}", "FOR UPDATE SKIP LOCKED"),
        ("{notify process}", "pg_notify('toolrack_' || process, '')"),
        (
            "{serial key}",
            "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        ),
    ],
    find_format: "SELECT 1 FROM pg_tables
                  WHERE schemaname = current_schema() AND tablename = 'toolrack_format'",
    around_migrations: [
        // The key is "rackstor" in ASCII.
        "SELECT pg_advisory_xact_lock(8241978106214379378)",
        // Some hosts grant every new table to a public web API. With no policy, only the tables'
        // owner sees a row.
        "ALTER TABLE toolrack_format ENABLE ROW LEVEL SECURITY;
         ALTER TABLE toolrack_records ENABLE ROW LEVEL SECURITY;
         ALTER TABLE toolrack_usage ENABLE ROW LEVEL SECURITY;
         ALTER TABLE toolrack_subscriptions ENABLE ROW LEVEL SECURITY;
         ALTER TABLE toolrack_messages ENABLE ROW LEVEL SECURITY",
    ],
};

connection!(PgConnection);

/// The store of the server called `server`, in the database at `url`. It connects at its first use.
pub fn open_postgres(url: &str, server: &str) -> Result<Arc<dyn Store>, StoreError> {
    let postgres = Postgres {
        options: postgres_options(url)?.disable_statement_logging(),
        behind_pooler: Arc::default(),
    };
    Ok(SqlStore::open(postgres, server))
}

#[derive(Clone)]
struct Postgres {
    options: PgConnectOptions,
    /// `LISTEN` was tried, and no notification came through.
    behind_pooler: Arc<AtomicBool>,
}

impl Postgres {
    async fn forward_notifications(
        &self,
        process: i64,
        listening: &watch::Sender<bool>,
    ) -> sqlx::Result<()> {
        if self.behind_pooler.load(Relaxed) {
            return Ok(());
        }
        let pool = PgPoolOptions::new()
            .max_connections(1)
            .max_lifetime(None)
            .idle_timeout(None)
            .acquire_timeout(STORE_TIMEOUT)
            .connect_lazy_with(self.options.clone());
        let mut listener = PgListener::connect_with(&pool).await?;
        listener.eager_reconnect(false);

        // A pooler accepts LISTEN, and then hands the notifications to its other clients. So try
        // a channel that nobody will use again.
        let probe = format!("toolrack_trial_{process}");
        listener.listen(&probe).await?;
        let mut other = self.options.connect().await?;
        other
            .execute(AssertSqlSafe(format!("NOTIFY {probe}")))
            .await?;
        other.close().await?;
        let Ok(mut received) = timeout(STORE_TIMEOUT, listener.try_recv()).await else {
            self.behind_pooler.store(true, Relaxed);
            return Ok(());
        };

        if matches!(received, Ok(Some(_))) {
            listener.listen(&format!("toolrack_{process}")).await?;
        }
        while received?.is_some() {
            listening.send_replace(true);
            received = listener.try_recv().await;
        }
        Ok(())
    }
}

impl Backend for Postgres {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn connect(&self) -> StoreFuture<'_, Box<dyn backend::Connection>> {
        Box::pin(async move {
            match self.options.connect().await {
                Ok(connection) => Ok(Box::new(connection) as _),
                Err(error) => {
                    let failure = postgres_failure(&self.options, &error);
                    Err(StoreError::new(format!("the store {failure}")))
                }
            }
        })
    }

    fn listen(&self, process: i64, listening: Arc<watch::Sender<bool>>) -> BoxFuture<'static, ()> {
        let postgres = self.clone();
        Box::pin(async move {
            if let Err(error) = postgres.forward_notifications(process, &listening).await {
                tracing::debug!(%error, "the store polls, since LISTEN failed");
            }
        })
    }
}
