//! The traits that hide the differences between SQLite and Postgres.
//!
//! They are object safe, so that the statements are written and compiled once for both.

use std::{fs::File, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use sqlx::{ColumnIndex, Decode, Type};
use tokio::sync::watch;
use toolrack_core::store::{Lease, MAX_DURATION, Record, Version};

use super::{
    change::{Change, Digest, Outcome},
    failure::Failure,
};

pub(super) type SqlFuture<'a, T> = BoxFuture<'a, Result<T, Failure>>;

/// One database: how to connect to it, and its dialect.
pub(super) trait Backend: Send + Sync + 'static {
    fn dialect(&self) -> &'static Dialect;

    fn connect(&self) -> SqlFuture<'_, Box<dyn Connection>>;

    /// Makes the changes, which are sorted by digest, and gives the outcome of each.
    fn write<'a>(
        &'a self,
        connection: &'a mut dyn Connection,
        changes: &'a [&'a Change],
    ) -> SqlFuture<'a, Vec<Outcome>>;

    /// Waits until this process is the next to write. It stays so while the returned lock file is
    /// open. A database that queues its writers itself returns `None` at once.
    fn queue_for_write(&self) -> SqlFuture<'_, Option<File>> {
        Box::pin(async { Ok(None) })
    }

    /// The most that a log may take, if the database must see to its own disk.
    fn max_log_bytes(&self) -> u64 {
        u64::MAX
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
    /// Whether it is a file, which can keep a writer waiting only because it is locked.
    pub is_file: bool,
    /// How many of this process's transactions may write at once.
    pub max_writers: usize,
    /// How often to look for messages when the database sends no notifications.
    pub poll_interval: Duration,
    /// What each `{placeholder}` in a statement stands for.
    pub placeholders: &'static [(&'static str, &'static str)],
    /// Selects a row if the table `toolrack_format` exists.
    pub find_format: &'static str,
    /// Makes processes that start together migrate in turn, and lets that take its time.
    pub before_migrations: &'static str,
    /// Entry `n` turns format `n` into format `n + 1`, and records that in `toolrack_format`.
    pub migrations: [&'static str; 2],
    /// Renews leases for `$2`, and selects the holder and the version of each. `$1` is a JSON list of
    /// `[digest, holder, note]`, with the bytes in hex.
    pub renew: &'static str,
    /// The statements that append to the log of the server `$1`. `$2` lists `$3` entries, each a topic
    /// and then a body. Their sizes add up to `$4`, of which `$5` for each is not in `$2`, and they last
    /// for `$6`. The first statement selects the log's last position and its bytes.
    pub append: &'static [&'static str],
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
    /// Whether one statement, or one batch if it `writes`, needs a transaction around it.
    fn needs_transaction(&self, writes: bool) -> bool;

    /// Runs one statement, in which `$1` stands for the first argument.
    fn rows<'a>(&'a mut self, sql: String, arguments: &'a [Argument<'a>]) -> SqlFuture<'a, Rows>;

    /// Runs statements that have no arguments, and prepares none.
    fn script(&mut self, sql: String) -> SqlFuture<'_, Rows>;
}

/// A value that is bound to a statement. A duration is bound as milliseconds.
#[derive(Clone, Copy)]
pub(super) enum Argument<'a> {
    Integer(Option<i64>),
    Text(&'a str),
    Bytes(&'a [u8]),
    /// For the placeholder `{in blobs $1}`.
    Blobs(&'a [&'a [u8]]),
}

pub(super) fn millis(duration: Duration) -> i64 {
    duration.min(MAX_DURATION).as_millis() as i64
}

impl From<i64> for Argument<'_> {
    fn from(integer: i64) -> Self {
        Self::Integer(Some(integer))
    }
}

impl From<Duration> for Argument<'_> {
    fn from(duration: Duration) -> Self {
        millis(duration).into()
    }
}

pub(super) type Rows = Vec<Box<dyn Row>>;

pub(super) fn erase_types<R: Row + 'static>(rows: Vec<R>) -> Rows {
    rows.into_iter().map(|row| Box::new(row) as _).collect()
}

/// What [`Row::record`] reads.
pub(super) const RECORD_COLUMNS: &str =
    "value, version, holder, lease_until - {now}, attached_bytes, note";

pub(super) trait Row: Send + Sync {
    fn optional(&self, column: usize) -> Result<Option<i64>, Failure>;

    /// Empty for a NULL.
    fn bytes(&self, column: usize) -> Result<Vec<u8>, Failure>;

    /// Zero for a NULL.
    fn integer(&self, column: usize) -> Result<i64, Failure> {
        self.optional(column).map(Option::unwrap_or_default)
    }

    /// Zero for a NULL, or for less than zero.
    fn amount(&self, column: usize) -> Result<u64, Failure> {
        Ok(self.integer(column)?.max(0).cast_unsigned())
    }

    fn digest(&self, column: usize) -> Result<Digest, Failure> {
        let digest = self.bytes(column)?.try_into();
        digest.map_err(|_| Failure::other("the store has a damaged row"))
    }

    /// Reads a row that starts with the [`RECORD_COLUMNS`].
    fn record(&self) -> Result<Record, Failure> {
        let lease = match self.optional(2)? {
            Some(holder) => Some(Lease {
                holder: Version(holder),
                lapsed: self.integer(3)? <= 0,
                note: self.bytes(5)?,
            }),
            None => None,
        };
        Ok(Record {
            value: self.bytes(0)?,
            version: Version(self.integer(1)?),
            attached_bytes: self.amount(4)?,
            lease,
        })
    }
}

impl<R: sqlx::Row> Row for R
where
    usize: ColumnIndex<R>,
    for<'r> i64: Decode<'r, R::Database> + Type<R::Database>,
    for<'r> Vec<u8>: Decode<'r, R::Database> + Type<R::Database>,
{
    fn optional(&self, column: usize) -> Result<Option<i64>, Failure> {
        self.try_get(column).map_err(unreadable)
    }

    fn bytes(&self, column: usize) -> Result<Vec<u8>, Failure> {
        let bytes: Option<Vec<u8>> = self.try_get(column).map_err(unreadable)?;
        Ok(bytes.unwrap_or_default())
    }
}

fn unreadable(error: sqlx::Error) -> Failure {
    Failure::other(format!("the store has a damaged row: {error}"))
}
