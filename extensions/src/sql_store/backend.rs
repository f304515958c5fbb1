//! The traits that hide the differences between SQLite and Postgres.
//!
//! They are object safe, so that the statements are written and compiled once for both.

use std::{fs::File, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use sqlx::{ColumnIndex, Decode, Type};
use tokio::sync::watch;
use toolrack_core::store::{MAX_DURATION, StoreError, StoreFuture};

/// One database: how to connect to it, and its dialect.
pub(super) trait Backend: Send + Sync + 'static {
    fn dialect(&self) -> &'static Dialect;

    fn connect(&self) -> StoreFuture<'_, Box<dyn Connection>>;

    /// Waits until this process is the next to write. It stays so while the returned lock file is
    /// open. A database that queues its writers itself returns `None` at once.
    fn queue_for_write(&self) -> StoreFuture<'_, Option<File>> {
        Box::pin(async { Ok(None) })
    }

    /// Listens for the database's notifications of messages to `process`. It sends `true` on the
    /// channel once they are known to work, and again for each notification. It returns when they
    /// stop working, or at once if the database has none.
    fn listen(
        &self,
        _process: i64,
        _listening: Arc<watch::Sender<bool>>,
    ) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }
}

/// The SQL and the tuning that differ between the databases.
pub(super) struct Dialect {
    pub begin_read: &'static str,
    pub begin_write: &'static str,
    /// How many of this process's transactions may write at once.
    pub max_writers: usize,
    /// How often to look for messages when the database sends no notifications.
    pub poll_interval: Duration,
    /// What each `{placeholder}` in a statement stands for.
    pub placeholders: &'static [(&'static str, &'static str)],
    /// Selects a row if the table `toolrack_format` exists.
    pub find_format: &'static str,
    /// Statements to run before and after migrations, in their transaction.
    pub around_migrations: [&'static str; 2],
}

impl Dialect {
    pub fn render(&self, statement: &str) -> String {
        let placeholders = self.placeholders.iter();
        placeholders.fold(statement.to_owned(), |text, (name, sql)| {
            text.replace(name, sql)
        })
    }
}

/// A connection to either database.
pub(super) trait Connection: Send {
    /// Runs one statement, in which `$1` stands for the first argument.
    fn rows<'a>(&'a mut self, sql: String, arguments: &'a [Argument<'a>]) -> StoreFuture<'a, Rows>;

    /// Runs several statements.
    fn script(&mut self, sql: String) -> StoreFuture<'_, ()>;
}

/// Implements [`Connection`], with the same code for each database's own types.
macro_rules! connection {
    ($type:ty) => {
        const _: () = {
            use sqlx::{AssertSqlSafe, Executor};
            use toolrack_core::store::StoreFuture;
            use $crate::sql_store::backend::{Argument, Connection, Row, Rows, query_error};

            impl Connection for $type {
                fn rows<'a>(
                    &'a mut self,
                    sql: String,
                    arguments: &'a [Argument<'a>],
                ) -> StoreFuture<'a, Rows> {
                    let mut query = sqlx::query(AssertSqlSafe(sql));
                    for argument in arguments {
                        query = match *argument {
                            Argument::Integer(integer) => query.bind(integer),
                            Argument::Text(text) => query.bind(text),
                            Argument::Bytes(bytes) => query.bind(bytes),
                        };
                    }
                    let rows = self.fetch_all(query);
                    Box::pin(async move {
                        let rows = rows.await.map_err(query_error)?.into_iter();
                        Ok(rows.map(|row| Box::new(row) as Box<dyn Row>).collect())
                    })
                }

                fn script(&mut self, sql: String) -> StoreFuture<'_, ()> {
                    let done = self.execute(AssertSqlSafe(sql));
                    Box::pin(async move { done.await.map(drop).map_err(query_error) })
                }
            }
        };
    };
}
pub(super) use connection;

/// A value that is bound to a statement. A duration is bound as milliseconds.
#[derive(Clone, Copy)]
pub(super) enum Argument<'a> {
    Integer(Option<i64>),
    Text(&'a str),
    Bytes(&'a [u8]),
}

impl From<i64> for Argument<'_> {
    fn from(integer: i64) -> Self {
        Self::Integer(Some(integer))
    }
}

impl From<Duration> for Argument<'_> {
    fn from(duration: Duration) -> Self {
        Self::Integer(Some(duration.min(MAX_DURATION).as_millis() as i64))
    }
}

pub(super) type Rows = Vec<Box<dyn Row>>;

pub(super) trait Row: Send + Sync {
    fn optional(&self, column: usize) -> Result<Option<i64>, StoreError>;

    /// Empty for a NULL.
    fn bytes(&self, column: usize) -> Result<Vec<u8>, StoreError>;

    /// Zero for a NULL.
    fn integer(&self, column: usize) -> Result<i64, StoreError> {
        self.optional(column).map(Option::unwrap_or_default)
    }
}

impl<R: sqlx::Row> Row for R
where
    usize: ColumnIndex<R>,
    for<'r> i64: Decode<'r, R::Database> + Type<R::Database>,
    for<'r> Vec<u8>: Decode<'r, R::Database> + Type<R::Database>,
{
    fn optional(&self, column: usize) -> Result<Option<i64>, StoreError> {
        self.try_get(column).map_err(query_error)
    }

    fn bytes(&self, column: usize) -> Result<Vec<u8>, StoreError> {
        let bytes: Option<Vec<u8>> = self.try_get(column).map_err(query_error)?;
        Ok(bytes.unwrap_or_default())
    }
}

pub(super) fn query_error(error: sqlx::Error) -> StoreError {
    StoreError::new(format!("the store failed: {error}"))
}
