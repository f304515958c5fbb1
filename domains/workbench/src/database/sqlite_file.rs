//! A SQLite database as a file: creating it, looking into it, and whether its disk has room.

use std::{
    fs,
    io::{self, Write},
    path::{self, Path},
    time::{Duration, Instant},
};

use sqlx::{
    SqlitePool,
    sqlite::{SqliteConnectOptions, SqlitePoolOptions},
};

use super::{error::DatabaseError, format, transaction::Transaction};

/// SQLite gives its side files the permissions of the main one.
pub(super) fn create_private_file(path: &Path) -> io::Result<()> {
    let mut directory = fs::DirBuilder::new();
    let mut file = fs::OpenOptions::new();
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
        directory.mode(0o700);
        file.mode(0o600);
    }
    if let Some(parent) = path.parent() {
        directory.recursive(true).create(parent)?;
    }
    match file.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// Refuses a newer or foreign file without changing a byte of it.
pub(super) async fn inspect(options: &SqliteConnectOptions) -> Result<(), DatabaseError> {
    let mut log = fs::canonicalize(options.get_filename())
        .map_err(sqlx::Error::Io)?
        .into_os_string();
    log.push("-wal");
    // On closing, a writable connection would merge a log that it found into the file, and a
    // read-only one would leave behind a log that it made.
    let options = options.clone().read_only(Path::new(&log).exists());
    let pool = SqlitePoolOptions::new()
        .max_connections(1)
        .connect_lazy_with(options);
    let verdict =
        async { format::inspect(&mut Transaction::Sqlite(pool.begin().await?)).await }.await;
    pool.close().await;
    verdict.map(drop)
}

/// When two processes switch at once, SQLite fails one of them without using the busy timeout.
pub(super) async fn use_write_ahead_log(
    writer: &SqlitePool,
    patience: Duration,
) -> sqlx::Result<()> {
    const SQLITE_BUSY: &str = "5";
    let started = Instant::now();
    loop {
        match sqlx::raw_sql("PRAGMA journal_mode = WAL")
            .execute(writer)
            .await
        {
            Err(sqlx::Error::Database(error))
                if error.code().as_deref() == Some(SQLITE_BUSY) && started.elapsed() < patience =>
            {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            result => return result.map(drop),
        }
    }
}

/// Writes a nameless file in the nearest folder of `path` that exists. A write to the database
/// alone could fit in space that its log already has.
pub(super) fn try_disk(path: &Path) -> Result<(), DatabaseError> {
    let path = fs::canonicalize(path).or_else(|_| path::absolute(path));
    let path = path.map_err(DatabaseError::Create)?;
    let folder = path.ancestors().skip(1).find(|folder| folder.exists());
    let folder = folder.unwrap_or(&path);
    let write = |mut file: fs::File| {
        file.write_all(&vec![1; 256 * 1024])?;
        file.sync_all()
    };
    tempfile::tempfile_in(folder)
        .and_then(write)
        .map_err(|error| DatabaseError::Unwritable(folder.to_owned(), error))
}
