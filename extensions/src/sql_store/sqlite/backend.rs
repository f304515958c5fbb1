//! Opens the file, and runs statements on it.

use std::{
    fmt::Display,
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    sync::Mutex,
    time::Duration,
};

use sqlx::{
    AssertSqlSafe, ConnectOptions, Executor, Row, SqliteConnection,
    error::DatabaseError,
    sqlite::{SqliteConnectOptions, SqliteSynchronous},
};
use tokio::time::sleep;
use toolrack_core::util::lock;

use super::{disk::Disk, write};
use crate::sql_store::{
    backend::{Argument, Backend, Connection, Dialect, Rows, SqlFuture, erase_types},
    change::{Change, Outcome},
    failure::{Failure, FailureKind},
    pool::STORE_TIMEOUT,
};

static DIALECT: Dialect = Dialect {
    begin_read: "BEGIN",
    begin_write: "BEGIN IMMEDIATE",
    is_file: true,
    // SQLite admits one, and queueing for it is fairer than polling its lock.
    max_writers: 1,
    poll_interval: Duration::from_millis(50),
    placeholders: &[
        ("{now}", "CAST(unixepoch('subsec') * 1000 AS INTEGER)"),
        ("{now in microseconds}", "(CAST(unixepoch('subsec') * 1000 AS INTEGER) * 1000)"),
        ("{in blobs $1}", "IN (SELECT unhex(value) FROM json_each($1))"),
        ("{in JSON list $2}", "IN (SELECT value FROM json_each($2))"),
        ("{notify process}", "process"),
        ("{serial key}", "INTEGER PRIMARY KEY AUTOINCREMENT"),
    ],
    find_format: "SELECT 1 FROM sqlite_schema WHERE name = 'toolrack_format'",
    before_migrations: "",
    migrations: [
        include_str!("../0001.sql"),
        concat!(include_str!("../0002.sql"), include_str!("0002.sql")),
    ],
    renew: "UPDATE toolrack_records SET lease_until = {now} + $2, note = unhex(lease.value ->> 2)
            FROM json_each($1) AS lease
            WHERE digest = unhex(lease.value ->> 0) AND holder = lease.value ->> 1 AND expires_at > {now}
            RETURNING holder, version",
    append: &[
        "INSERT INTO toolrack_logs VALUES ($1, {now in microseconds} + $3, 0, $4)
         ON CONFLICT (server) DO UPDATE SET bytes = bytes + $4,
             last_position = MAX(last_position + $3, excluded.last_position)
         RETURNING last_position, bytes",
        "INSERT INTO toolrack_log_entries
         SELECT $1, last_position - $3 + batch.key + 1, unhex(substr(batch.value, 1, 64)),
             length(batch.value) / 2 + $5, {now} + $6, unhex(substr(batch.value, 65))
         FROM toolrack_logs, json_each($2) AS batch WHERE server = $1",
        // The `+` keeps SQLite from grouping by a scan of the index of topics.
        "INSERT INTO toolrack_log_topics
         SELECT $1, topic, MAX(position), 0, SUM(size), {now} + $6 FROM toolrack_log_entries
         WHERE server = $1 AND position > (SELECT last_position - $3 FROM toolrack_logs WHERE server = $1)
         GROUP BY +topic
         ON CONFLICT (server, topic) DO UPDATE SET last_position = excluded.last_position,
             bytes = bytes + excluded.bytes, expires_at = excluded.expires_at",
    ],
};

/// SQLite's primary result codes.
const BUSY: u32 = 5;
const TOO_BIG: u32 = 18;
const CONSTRAINT: u32 = 19;
const PAGE_BYTES: u64 = 4096;

pub(super) struct Sqlite(pub PathBuf);

impl Sqlite {
    async fn open(&self) -> sqlx::Result<SqliteConnection> {
        create_privately(&self.0)?;
        let log_bytes = Disk::of(&self.0).reserve() / 4;
        let options = SqliteConnectOptions::new()
            .filename(&self.0)
            .busy_timeout(STORE_TIMEOUT)
            .synchronous(SqliteSynchronous::Full)
            // Without this, macOS lets the drive keep a write in its cache.
            .pragma("fullfsync", "ON")
            .pragma("secure_delete", "ON")
            .pragma(
                "wal_autocheckpoint",
                (log_bytes / PAGE_BYTES + 1).to_string(),
            )
            .pragma("journal_size_limit", (2 * log_bytes).to_string())
            .disable_statement_logging();
        let mut connection = options.connect().await?;
        let count_tables = "SELECT COUNT(*), COUNT(CASE name WHEN 'toolrack_format' THEN 1 END)
                      FROM sqlite_schema";
        let tables = connection.fetch_one(count_tables).await?;
        match (tables.try_get::<i64, _>(0)?, tables.try_get::<i64, _>(1)?) {
            (0, _) => {
                connection.execute("PRAGMA journal_mode = WAL").await?;
            }
            (_, 0) => {
                let foreign = "it holds other tables, and the store needs a file of its own";
                return Err(sqlx::Error::InvalidArgument(foreign.to_owned()));
            }
            _ => {}
        }
        Ok(connection)
    }

    fn cannot_open(&self, cause: impl Display) -> Failure {
        Failure::other(format!(
            "cannot open the store {}: {cause}",
            self.0.display()
        ))
    }
}

impl Backend for Sqlite {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn connect(&self) -> SqlFuture<'_, Box<dyn Connection>> {
        Box::pin(async move {
            loop {
                match self.open().await {
                    Ok(connection) => return Ok(Box::new(connection) as _),
                    // When two connections switch to WAL at once, one fails without waiting.
                    Err(sqlx::Error::Database(error)) if code_of(&*error) == BUSY => {
                        sleep(Duration::from_millis(10)).await;
                    }
                    Err(sqlx::Error::Io(error)) => return Err(self.cannot_open(error)),
                    Err(error) => return Err(self.cannot_open(error)),
                }
            }
        })
    }

    fn write<'a>(
        &'a self,
        connection: &'a mut dyn Connection,
        changes: &'a [&'a Change],
    ) -> SqlFuture<'a, Vec<Outcome>> {
        Box::pin(write::write(
            connection,
            &DIALECT,
            Disk::of(&self.0),
            changes,
        ))
    }

    /// The rest is left to the records, and to what the rows take beyond their sizes.
    fn max_log_bytes(&self) -> u64 {
        Disk::of(&self.0).limit() / 4
    }

    /// SQLite's waiters sleep and retry, so a process that writes without a pause would starve them.
    fn queue_for_write(&self) -> SqlFuture<'_, Option<File>> {
        Box::pin(async move {
            let path = self.0.with_added_extension("turn");
            let file = create_privately(&path).and_then(|()| File::open(&path));
            let file = file.map_err(|error| self.cannot_open(error))?;
            while let Err(TryLockError::WouldBlock) = file.try_lock() {
                sleep(Duration::from_millis(1)).await;
            }
            Ok(Some(file))
        })
    }
}

impl Connection for SqliteConnection {
    fn needs_transaction(&self, writes: bool) -> bool {
        writes
    }

    fn rows<'a>(&'a mut self, sql: String, arguments: &'a [Argument<'a>]) -> SqlFuture<'a, Rows> {
        let mut query = sqlx::query(AssertSqlSafe(sql));
        for argument in arguments {
            query = match *argument {
                Argument::Integer(integer) => query.bind(integer),
                Argument::Text(text) => query.bind(text),
                Argument::Bytes(bytes) => query.bind(bytes),
                Argument::Blobs(blobs) => {
                    let list = serde_json::Value::from_iter(blobs.iter().map(hex::encode));
                    query.bind(list.to_string())
                }
            };
        }
        let rows = self.fetch_all(query);
        Box::pin(async move { rows.await.map(erase_types).map_err(failure) })
    }

    fn script(&mut self, sql: String) -> SqlFuture<'_, Rows> {
        let rows = self.fetch_all(AssertSqlSafe(sql));
        Box::pin(async move { rows.await.map(erase_types).map_err(failure) })
    }
}

fn failure(error: sqlx::Error) -> Failure {
    Failure::of(error, |error| match code_of(error) {
        BUSY => None,
        TOO_BIG | CONSTRAINT => Some(FailureKind::BadValue),
        _ => Some(FailureKind::Disconnected),
    })
}

/// sqlx gives the extended code, whose lowest byte is the primary one.
fn code_of(error: &dyn DatabaseError) -> u32 {
    let extended = error.code().and_then(|code| code.parse::<u32>().ok());
    extended.unwrap_or_default() & 0xff
}

/// Creates the file and its folders, if need be, for this user alone. SQLite gives its side files
/// the same permissions.
fn create_privately(path: &Path) -> io::Result<()> {
    // Closing a file releases this process's locks on it, so SQLite must not have it open yet.
    static CREATING: Mutex<()> = Mutex::new(());
    let _lock = lock(&CREATING);
    if path.exists() {
        return Ok(());
    }
    let mut folders = fs::DirBuilder::new();
    let mut file = File::options();
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    }
    folders
        .recursive(true)
        .create(path.parent().unwrap_or(path))?;
    file.append(true).create(true).open(path).map(drop)
}
