//! Connecting, and starting transactions.

use std::{io, path::Path, sync::Arc, time::Duration};

use sqlx::{
    Connection, Executor, PgConnection, PgPool, Row, SqlitePool,
    postgres::{PgConnectOptions, PgPoolOptions},
    sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous},
};
use tokio::time::timeout;

use super::{
    error::DatabaseError, format, location::Location, pulse::Pulse, sqlite_file,
    transaction::Transaction,
};

/// How long to wait for a turn at a database that is working, and for the first connection.
const PATIENCE: Duration = Duration::from_secs(30);
const SEARCHERS: u32 = 3;
const OTHERS: u32 = 7;

#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Read,
    /// A read that may take long. Searches have their own connections, and so delay only each other.
    Search,
    Write,
}

pub(super) enum Pools {
    /// One writing connection makes this process's writers queue fairly instead of polling.
    Sqlite {
        readers: SqlitePool,
        searchers: SqlitePool,
        writer: SqlitePool,
    },
    Postgres {
        others: PgPool,
        searchers: PgPool,
        pulse: Arc<Pulse>,
    },
}

impl Pools {
    /// Creates or migrates the database as needed.
    pub async fn open(location: &Location) -> Result<Self, DatabaseError> {
        if let Location::Sqlite { path, .. } = location {
            sqlite_file::create_private_file(path).map_err(DatabaseError::Create)?;
        }
        let pools = Self::connect(location).await?;
        if let Self::Sqlite { writer, .. } = &pools {
            sqlite_file::use_write_ahead_log(writer, PATIENCE).await?;
        }
        format::migrate(pools.begin(Purpose::Write).await?).await?;
        Ok(pools)
    }

    /// Leaves the database as it is.
    pub async fn connect(location: &Location) -> Result<Self, DatabaseError> {
        match location {
            Location::Sqlite { path, .. } => Self::sqlite(path).await,
            Location::Postgres(options) => Self::postgres(options).await,
        }
    }

    /// A read sees one snapshot. SQLite admits one writer; on Postgres, writers take row locks and
    /// then read what is latest.
    ///
    /// No statement runs outside a transaction or leaves anything on its connection, so a pooler
    /// may give each transaction another one.
    pub async fn begin(&self, purpose: Purpose) -> Result<Transaction, DatabaseError> {
        match self {
            Self::Sqlite {
                readers,
                searchers,
                writer,
            } => {
                let (pool, begin) = match purpose {
                    Purpose::Read => (readers, "BEGIN"),
                    Purpose::Search => (searchers, "BEGIN"),
                    Purpose::Write => (writer, "BEGIN IMMEDIATE"),
                };
                Ok(Transaction::Sqlite(pool.begin_with(begin).await?))
            }
            Self::Postgres {
                others,
                searchers,
                pulse,
            } => {
                let snapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY";
                let (pool, begin) = match purpose {
                    Purpose::Read => (others, snapshot),
                    Purpose::Search => (searchers, snapshot),
                    Purpose::Write => (others, "BEGIN ISOLATION LEVEL READ COMMITTED"),
                };
                let transaction = pulse.connecting(Box::pin(pool.begin_with(begin))).await?;
                Ok(Transaction::Postgres(transaction, pulse.clone()))
            }
        }
    }

    /// SQLite's last connection to close merges the log into the file, so they close in turn.
    pub async fn close(&self) {
        match self {
            Self::Sqlite {
                readers,
                searchers,
                writer,
            } => {
                for pool in [readers, searchers, writer] {
                    pool.close().await;
                }
            }
            Self::Postgres {
                others, searchers, ..
            } => {
                others.close().await;
                searchers.close().await;
            }
        }
    }

    async fn sqlite(path: &Path) -> Result<Self, DatabaseError> {
        let options = SqliteConnectOptions::new()
            .filename(path)
            .busy_timeout(PATIENCE)
            .synchronous(SqliteSynchronous::Full)
            // On macOS, a plain `fsync` leaves the data in the drive's cache. Other systems ignore this.
            .pragma("fullfsync", "ON");
        sqlite_file::inspect(&options).await?;

        let pool = |size, pragma| {
            SqlitePoolOptions::new()
                .max_connections(size)
                .acquire_timeout(PATIENCE)
                .test_before_acquire(false)
                .connect_lazy_with(options.clone().pragma(pragma, "ON"))
        };
        Ok(Self::Sqlite {
            readers: pool(OTHERS, "query_only"),
            searchers: pool(SEARCHERS, "query_only"),
            // Overwrites what is deleted.
            writer: pool(1, "secure_delete"),
        })
    }

    async fn postgres(options: &PgConnectOptions) -> Result<Self, DatabaseError> {
        let pulse = Arc::new(Pulse::new(options.clone()));
        // Not under the pulse's short limit: a Postgres that was asleep may need longer to wake.
        let ask = async {
            let mut first = PgConnection::connect_with(options).await?;
            let row = first.fetch_one("SHOW server_encoding").await?;
            first.close().await?;
            row.try_get::<String, _>(0)
        };
        let encoding = timeout(PATIENCE, ask).await;
        let encoding = encoding.unwrap_or(Err(sqlx::Error::PoolTimedOut));
        if encoding.map_err(|error| pulse.unreachable(&error))? != "UTF8" {
            return Err(DatabaseError::Unsuitable(
                "the database's encoding must be UTF8",
            ));
        }
        let pool = |size| {
            PgPoolOptions::new()
                .max_connections(size)
                .acquire_timeout(PATIENCE)
                .test_before_acquire(false)
                .before_acquire(|idle, _| Box::pin(answers(idle, Duration::from_secs(1))))
                .after_release(|used, _| Box::pin(answers(used, PATIENCE)))
                .connect_lazy_with(options.clone())
        };
        Ok(Self::Postgres {
            others: pool(OTHERS),
            searchers: pool(SEARCHERS),
            pulse,
        })
    }
}

/// sqlx's own pings have no limit, so connections to a host that vanished would fill the pool.
async fn answers(connection: &mut PgConnection, limit: Duration) -> sqlx::Result<bool> {
    let answer = timeout(limit, connection.ping()).await;
    answer.map_err(io::Error::from)?.map(|()| true)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The setting belongs to a connection, so no test outside the crate can see it.
    #[tokio::test]
    async fn sqlite_is_told_to_flush_the_drive() {
        let folder = tempfile::tempdir().unwrap();
        let location = Location::Sqlite {
            path: folder.path().join("workbench.db"),
            is_default: false,
        };
        let pools = Pools::open(&location).await.unwrap();
        let mut transaction = pools.begin(Purpose::Write).await.unwrap();
        let pragma = crate::database::sql!("PRAGMA fullfsync");
        assert_eq!(transaction.value::<u8>(pragma).await.unwrap(), Some(1));
    }
}
