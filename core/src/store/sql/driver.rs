//! What differs between the databases.

use std::{fs::File, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use sqlx::{ColumnIndex, Decode, Type};
use tokio::sync::watch;

use crate::store::{error::StoreError, interface::Pending, record::capped};

pub(in crate::store) trait Driver: Send + Sync + 'static {
    fn dialect(&self) -> &'static Dialect;

    fn connect(&self) -> Pending<'_, Box<dyn Connection>>;

    /// Makes this process the next to write, for as long as the locked file is open. Only a
    /// database that does not queue its writers needs one.
    fn be_next(&self) -> Pending<'_, Option<File>> {
        Box::pin(async { Ok(None) })
    }

    /// Sets `bell` to `true` once it can tell of messages for `process`, and again for each one.
    /// Returns when it no longer can.
    fn listen(&self, _process: i64, _bell: Arc<watch::Sender<bool>>) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }
}

pub(in crate::store) struct Dialect {
    pub begin_read: &'static str,
    pub begin_write: &'static str,
    /// How many of this process's transactions may write at once.
    pub writers: usize,
    /// How often to look for messages when nothing tells of them.
    pub poll: Duration,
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

pub(in crate::store) trait Connection: Send {
    /// Runs one statement, in which `$1` stands for the first argument.
    fn rows<'a>(&'a mut self, sql: String, arguments: &'a [Argument<'a>]) -> Pending<'a, Rows>;

    /// Runs several statements.
    fn script(&mut self, sql: String) -> Pending<'_, ()>;
}

/// Implements [`Connection`], with the same code for each driver's own types.
macro_rules! connection {
    ($type:ty) => {
        const _: () = {
            use sqlx::{AssertSqlSafe, Executor};
            use $crate::store::{
                interface::Pending,
                sql::driver::{Argument, Connection, Row, Rows, failed},
            };

            impl Connection for $type {
                fn rows<'a>(
                    &'a mut self,
                    sql: String,
                    arguments: &'a [Argument<'a>],
                ) -> Pending<'a, Rows> {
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
                        let rows = rows.await.map_err(failed)?.into_iter();
                        Ok(rows.map(|row| Box::new(row) as Box<dyn Row>).collect())
                    })
                }

                fn script(&mut self, sql: String) -> Pending<'_, ()> {
                    let done = self.execute(AssertSqlSafe(sql));
                    Box::pin(async move { done.await.map(drop).map_err(failed) })
                }
            }
        };
    };
}
pub(super) use connection;

#[derive(Clone, Copy)]
pub(in crate::store) enum Argument<'a> {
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
        Self::Integer(Some(capped(duration).as_millis() as i64))
    }
}

pub(in crate::store) type Rows = Vec<Box<dyn Row>>;

pub(in crate::store) trait Row: Send + Sync {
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
        self.try_get(column).map_err(failed)
    }

    fn bytes(&self, column: usize) -> Result<Vec<u8>, StoreError> {
        let bytes: Option<Vec<u8>> = self.try_get(column).map_err(failed)?;
        Ok(bytes.unwrap_or_default())
    }
}

pub(super) fn failed(error: sqlx::Error) -> StoreError {
    StoreError::new(format!("the store failed: {error}"))
}
