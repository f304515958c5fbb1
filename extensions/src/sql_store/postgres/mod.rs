//! Postgres, reached directly or through a pooler in transaction mode.
//!
//! A direct connection keeps its settings and its prepared statements, so a batch costs one round
//! trip. Behind a pooler, the next transaction may be on another connection. There each batch is a
//! transaction that makes its settings and prepares its statement anew.

mod url;
mod write;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::future::BoxFuture;
use sqlx::{
    AssertSqlSafe, ConnectOptions, Executor, PgConnection, Row,
    error::DatabaseError,
    postgres::{PgConnectOptions, PgListener, PgPoolOptions},
};
use tokio::sync::watch;
use toolrack_core::store::{Store, StoreError};

pub use self::url::{postgres_failure, postgres_options};
use super::{
    backend::{Argument, Backend, Connection, Dialect, Rows, SqlFuture, erase_types},
    change::{Change, Outcome},
    failure::{Failure, FailureKind},
    pool::STORE_TIMEOUT,
    store::SqlStore,
};

/// The store's settings, for a `SESSION` or `LOCAL` to a transaction.
///
/// A process that freezes, or is cut off, must not keep its locks. Every statement finds its rows
/// through an index, but a plan that is made while a table is small would not, and plans are kept.
macro_rules! settings {
    ($scope:literal) => {
        settings!($scope:
            "statement_timeout = '10s'", "lock_timeout = '2s'",
            "idle_in_transaction_session_timeout = '3s'",
            "enable_seqscan = off", "enable_bitmapscan = off", "jit = off")
    };
    ($scope:literal: $($setting:literal),*) => {
        concat!($("; SET ", $scope, " ", $setting),*)
    };
}

const PREPARE_SESSION: &str = concat!(
    "SET default_transaction_isolation = 'read committed'",
    settings!("SESSION")
);
const BEGIN: &str = concat!("BEGIN ISOLATION LEVEL READ COMMITTED", settings!("LOCAL"));

static DIALECT: Dialect = Dialect {
    begin_read: BEGIN,
    begin_write: BEGIN,
    is_file: false,
    max_writers: 4,
    poll_interval: Duration::from_millis(100),
    placeholders: &[
        (
            "{now}",
            "CAST(FLOOR(EXTRACT(EPOCH FROM statement_timestamp()) * 1000) AS BIGINT)",
        ),
        (
            "{now in microseconds}",
            "CAST(FLOOR(EXTRACT(EPOCH FROM statement_timestamp()) * 1000000) AS BIGINT)",
        ),
        ("{in blobs $1}", "= ANY ($1)"),
        (
            "{in JSON list $2}",
            "IN (SELECT CAST(json_array_elements_text(CAST($2 AS JSON)) AS BIGINT))",
        ),
        ("{notify process}", "pg_notify('toolrack_' || process, '')"),
        (
            "{serial key}",
            "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        ),
    ],
    find_format: "SELECT 1 FROM pg_tables
                  WHERE schemaname = current_schema() AND tablename = 'toolrack_format'",
    // The key is "rackstor" in ASCII.
    before_migrations: "SET LOCAL statement_timeout = 0; SELECT pg_advisory_xact_lock(8241978106214379378)",
    migrations: [
        include_str!("../0001.sql"),
        concat!(include_str!("../0002.sql"), include_str!("0002.sql")),
    ],
    renew: "SELECT * FROM toolrack_renew(CAST($1 AS JSON), $2)",
    append: &["WITH head AS (
            INSERT INTO toolrack_logs AS old VALUES ($1, {now in microseconds} + $3, 0, $4)
            ON CONFLICT (server) DO UPDATE SET bytes = old.bytes + $4,
                last_position = GREATEST(old.last_position + $3, excluded.last_position)
            RETURNING last_position, bytes
        ), added AS (
            INSERT INTO toolrack_log_entries
            SELECT $1, last_position - $3 + number, substr(entry, 1, 32), length(entry) + $5, {now} + $6, substr(entry, 33)
            FROM head, unnest($2) WITH ORDINALITY AS batch (entry, number)
            RETURNING topic, position, size
        ), topics AS (
            INSERT INTO toolrack_log_topics AS old
            SELECT $1, topic, MAX(position), 0, SUM(size), {now} + $6 FROM added GROUP BY topic
            ON CONFLICT (server, topic) DO UPDATE SET last_position = excluded.last_position,
                bytes = old.bytes + excluded.bytes, expires_at = excluded.expires_at
        )
        SELECT last_position, bytes FROM head"],
};

/// The store of the server called `server`, in the database at `url`. It connects at its first use.
pub fn open_postgres(url: &str, server: &str) -> Result<Arc<dyn Store>, StoreError> {
    let options = postgres_options(url)?.disable_statement_logging();
    // An empty name is also that of a pooler's own sessions, so it would not tell the two apart.
    let name = options
        .get_application_name()
        .filter(|name| !name.is_empty())
        .unwrap_or("toolrack")
        .to_owned();
    let postgres = Postgres {
        options: options.application_name(&name).statement_cache_capacity(32),
        behind_pooler: Arc::new(url.contains("statement-cache-capacity=0").into()),
    };
    Ok(SqlStore::open(postgres, server, None))
}

#[derive(Clone)]
struct Postgres {
    options: PgConnectOptions,
    behind_pooler: Arc<AtomicBool>,
}

impl Postgres {
    async fn open(&self) -> sqlx::Result<PostgresConnection> {
        let mut connection = self.options.connect().await?;
        // What a client sends when it connects becomes the default of the session that it starts. A
        // pooler starts its sessions itself, and can only `SET` its clients' values.
        let default = "SELECT reset_val FROM pg_settings WHERE name = 'application_name'";
        let default: String = connection.fetch_one(default).await?.try_get(0)?;
        if self.options.get_application_name() != Some(&default) {
            self.behind_pooler.store(true, Relaxed);
        }
        let is_direct = !self.behind_pooler.load(Relaxed);
        if is_direct {
            connection.execute(PREPARE_SESSION).await?;
        }
        Ok(PostgresConnection {
            connection,
            is_direct,
        })
    }

    async fn forward_notifications(
        &self,
        process: i64,
        listening: &watch::Sender<bool>,
    ) -> sqlx::Result<()> {
        // A pooler accepts LISTEN, and then hands the notifications to its other clients.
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
        listener.listen(&format!("toolrack_{process}")).await?;
        loop {
            listening.send_replace(true);
            if listener.try_recv().await?.is_none() {
                return Ok(());
            }
        }
    }
}

impl Backend for Postgres {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn connect(&self) -> SqlFuture<'_, Box<dyn Connection>> {
        Box::pin(async move {
            match self.open().await {
                Ok(connection) => Ok(Box::new(connection) as _),
                Err(error) => {
                    let failure = postgres_failure(&self.options, &error);
                    Err(Failure::other(format!("the store {failure}")))
                }
            }
        })
    }

    fn write<'a>(
        &'a self,
        connection: &'a mut dyn Connection,
        changes: &'a [&'a Change],
    ) -> SqlFuture<'a, Vec<Outcome>> {
        Box::pin(write::write(connection, changes))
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

struct PostgresConnection {
    connection: PgConnection,
    is_direct: bool,
}

impl Connection for PostgresConnection {
    fn needs_transaction(&self, _writes: bool) -> bool {
        !self.is_direct
    }

    fn rows<'a>(&'a mut self, sql: String, arguments: &'a [Argument<'a>]) -> SqlFuture<'a, Rows> {
        let mut query = sqlx::query(AssertSqlSafe(sql)).persistent(self.is_direct);
        for argument in arguments {
            query = match *argument {
                Argument::Integer(integer) => query.bind(integer),
                Argument::Text(text) => query.bind(text),
                Argument::Bytes(bytes) => query.bind(bytes),
                Argument::Blobs(blobs) => query.bind(blobs),
            };
        }
        Box::pin(async move {
            let rows = self.connection.fetch_all(query).await;
            // A connection would keep buffers as large as the largest value that it has carried.
            sqlx::Connection::shrink_buffers(&mut self.connection);
            rows.map(erase_types).map_err(failure)
        })
    }

    fn script(&mut self, sql: String) -> SqlFuture<'_, Rows> {
        let rows = self.connection.fetch_all(AssertSqlSafe(sql));
        Box::pin(async move { rows.await.map(erase_types).map_err(failure) })
    }
}

/// The codes are in appendix A of Postgres's manual.
fn failure(error: sqlx::Error) -> Failure {
    Failure::of(error, |error: &dyn DatabaseError| {
        let code = error.code().unwrap_or_default();
        match (code.get(..2).unwrap_or_default(), &*code) {
            // A lock or the statement took too long, or there was a deadlock.
            (_, "55P03" | "57014" | "40P01") => None,
            // The session has ended, the server has become a standby, or the tables have gone.
            ("08" | "25" | "26" | "57", _) | (_, "42P01" | "42883") => {
                Some(FailureKind::Disconnected)
            }
            ("22" | "23" | "54" | "P0", _) => Some(FailureKind::BadValue),
            _ => Some(FailureKind::Refused),
        }
    })
}
