//! SQLite: a private file, which several processes can share.

use std::{
    fmt::Display,
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use etcetera::{BaseStrategy, base_strategy::choose_native_strategy};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::{
    ConnectOptions, Executor, Row, SqliteConnection,
    sqlite::{SqliteConnectOptions, SqliteSynchronous},
};
use tokio::time::sleep;
use toolrack_core::{
    store::{Store, StoreError, StoreFuture},
    util::lock,
};

use super::{
    backend::{self, Backend, Dialect, connection},
    database::STORE_TIMEOUT,
    store::SqlStore,
};

const DIALECT: Dialect = Dialect {
    begin_read: "BEGIN",
    begin_write: "BEGIN IMMEDIATE",
    // SQLite admits one, and queueing for it is fairer than polling its lock.
    max_writers: 1,
    poll_interval: Duration::from_millis(50),
    placeholders: &[
        ("{now}", "CAST(unixepoch('subsec') * 1000 AS INTEGER)"),
        ("{lock}", ""),
        ("{lock or skip}", ""),
        ("{notify process}", "process"),
        ("{serial key}", "INTEGER PRIMARY KEY AUTOINCREMENT"),
    ],
    find_format: "SELECT 1 FROM sqlite_schema WHERE name = 'toolrack_format'",
    around_migrations: ["", ""],
};

connection!(SqliteConnection);

/// The store of the server called `server`, in a file that is created at its first use.
/// `location` is what follows `sqlite:` in a URL.
pub fn open_sqlite(location: &str, server: &str) -> Result<Arc<dyn Store>, StoreError> {
    // People add this for sqlx, which otherwise creates no file.
    let location = location.trim_end_matches("?mode=rwc");
    let name = location.strip_prefix("//").unwrap_or(location);
    let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy();
    let problem = if location.contains('?') {
        "a SQLite URL takes no parameters"
    } else if name.is_empty() || name == ":memory:" || name.starts_with("file:") {
        "must name a file, as in sqlite://store.db; for a store in memory, write memory:"
    } else if name.starts_with('~') {
        "`~` is not expanded; write the whole path"
    } else {
        // The working directory may change before the first use.
        let path = std::path::absolute(&*name).unwrap_or_else(|_| PathBuf::from(&*name));
        return Ok(SqlStore::open(Sqlite(path), server));
    };
    Err(StoreError::new(problem))
}

/// The store of the server called `server`, in the user's data directory. It is `None` for a user
/// without a home. Each server has its own file, so that one which is upgraded to a newer format
/// does not lock the others out.
pub fn open_default_sqlite(server: &str) -> Option<Arc<dyn Store>> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    let user = choose_native_strategy().ok()?;
    let folder = user.data_dir().join("toolrack");
    let home_is_missing = folder.starts_with(user.home_dir()) && !user.home_dir().is_dir();
    let name = format!("store-{}.db", utf8_percent_encode(server, ESCAPED));
    (folder.is_absolute() && !home_is_missing)
        .then(|| SqlStore::open(Sqlite(folder.join(name)), server))
}

struct Sqlite(PathBuf);

impl Sqlite {
    async fn open(&self) -> sqlx::Result<SqliteConnection> {
        create_privately(&self.0)?;
        let options = SqliteConnectOptions::new()
            .filename(&self.0)
            .busy_timeout(STORE_TIMEOUT)
            .synchronous(SqliteSynchronous::Full)
            .pragma("secure_delete", "ON")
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

    fn cannot_open(&self, cause: impl Display) -> StoreError {
        StoreError::new(format!(
            "cannot open the store {}: {cause}",
            self.0.display()
        ))
    }
}

impl Backend for Sqlite {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn connect(&self) -> StoreFuture<'_, Box<dyn backend::Connection>> {
        const BUSY: &str = "5";
        Box::pin(async move {
            loop {
                match self.open().await {
                    Ok(connection) => return Ok(Box::new(connection) as _),
                    // When two connections switch to WAL at once, one fails without waiting.
                    Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some(BUSY) => {
                        sleep(Duration::from_millis(10)).await;
                    }
                    Err(sqlx::Error::Io(error)) => return Err(self.cannot_open(error)),
                    Err(error) => return Err(self.cannot_open(error)),
                }
            }
        })
    }

    /// SQLite's waiters sleep and retry, so a process that writes without a pause would starve them.
    fn queue_for_write(&self) -> StoreFuture<'_, Option<File>> {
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
