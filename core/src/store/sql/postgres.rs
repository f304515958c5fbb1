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

use super::{
    database::PATIENCE,
    driver::{self, Dialect, Driver, connection},
};
use crate::store::{
    error::StoreError,
    interface::Pending,
    postgres_url::{postgres_failure, postgres_options},
};

const DIALECT: Dialect = Dialect {
    begin_read: "BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY; SET LOCAL statement_timeout = '3s'",
    // A process that freezes, or is cut off, must not keep its locks.
    begin_write: "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = '3s';
                  SET LOCAL idle_in_transaction_session_timeout = '3s'",
    writers: 4,
    poll: Duration::from_millis(100),
    placeholders: &[
        (
            "{now}",
            "CAST(FLOOR(EXTRACT(EPOCH FROM statement_timestamp()) * 1000) AS BIGINT)",
        ),
        ("{lock}", "FOR UPDATE"),
        ("{lock or skip}", "FOR UPDATE SKIP LOCKED"),
        ("{ring process}", "pg_notify('toolrack_' || process, '')"),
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

#[derive(Clone)]
pub(in crate::store) struct Postgres {
    options: PgConnectOptions,
    /// `LISTEN` was tried, and no notification came through.
    pooled: Arc<AtomicBool>,
}

impl Postgres {
    pub fn parse(url: &str) -> Result<Self, StoreError> {
        Ok(Self {
            options: postgres_options(url)?.disable_statement_logging(),
            pooled: Arc::default(),
        })
    }

    async fn ring(&self, process: i64, bell: &watch::Sender<bool>) -> sqlx::Result<()> {
        if self.pooled.load(Relaxed) {
            return Ok(());
        }
        let pool = PgPoolOptions::new()
            .max_connections(1)
            .max_lifetime(None)
            .idle_timeout(None)
            .acquire_timeout(PATIENCE)
            .connect_lazy_with(self.options.clone());
        let mut listener = PgListener::connect_with(&pool).await?;
        listener.eager_reconnect(false);

        // A pooler accepts LISTEN, and then hands the notifications to its other clients. So try
        // a channel that nobody will use again.
        let trial = format!("toolrack_trial_{process}");
        listener.listen(&trial).await?;
        let mut other = self.options.connect().await?;
        other
            .execute(AssertSqlSafe(format!("NOTIFY {trial}")))
            .await?;
        other.close().await?;
        let Ok(mut heard) = timeout(PATIENCE, listener.try_recv()).await else {
            self.pooled.store(true, Relaxed);
            return Ok(());
        };

        if matches!(heard, Ok(Some(_))) {
            listener.listen(&format!("toolrack_{process}")).await?;
        }
        while heard?.is_some() {
            bell.send_replace(true);
            heard = listener.try_recv().await;
        }
        Ok(())
    }
}

impl Driver for Postgres {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn connect(&self) -> Pending<'_, Box<dyn driver::Connection>> {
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

    fn listen(&self, process: i64, bell: Arc<watch::Sender<bool>>) -> BoxFuture<'static, ()> {
        let postgres = self.clone();
        Box::pin(async move {
            if let Err(error) = postgres.ring(process, &bell).await {
                tracing::debug!(%error, "the store polls, since LISTEN failed");
            }
        })
    }
}
