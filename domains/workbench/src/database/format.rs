//! The format version, and migrations to the current one.
//!
//! sqlx's migrator does not fit: it writes to a database before it checks it, and takes no lock
//! on SQLite.

use super::{error::DatabaseError, sql::sql, transaction::Transaction};

/// Statements for both databases, and then for one of them.
struct Migration {
    both: &'static str,
    sqlite: Option<&'static str>,
    postgres: Option<&'static str>,
}

/// Entry `n` turns format `n` into format `n + 1`.
const MIGRATIONS: &[Migration] = &[
    Migration {
        both: include_str!("../../migrations/0001.sql"),
        sqlite: None,
        postgres: None,
    },
    Migration {
        both: include_str!("../../migrations/0002.sql"),
        sqlite: Some(include_str!("../../migrations/0002.sqlite.sql")),
        postgres: Some(include_str!("../../migrations/0002.postgres.sql")),
    },
    Migration {
        both: include_str!("../../migrations/0003.sql"),
        sqlite: None,
        postgres: None,
    },
];

const CURRENT: usize = MIGRATIONS.len();

/// Brings the database to the current format, all at once or not at all.
pub(super) async fn migrate(mut transaction: Transaction) -> Result<(), DatabaseError> {
    take_turn(&mut transaction).await?;
    let found = inspect(&mut transaction).await?;
    if found < CURRENT {
        if found > 0 {
            tracing::info!(
                from = found,
                to = CURRENT,
                "migrating the workbench database"
            );
        }
        upgrade(&mut transaction, found).await?;
    }
    transaction.end().await
}

/// Makes a write that changes nothing. An older format stays, since older servers may be using it.
pub(super) async fn try_write(mut transaction: Transaction) -> Result<(), DatabaseError> {
    take_turn(&mut transaction).await?;
    if inspect(&mut transaction).await? == 0 {
        // Rolled back.
        return upgrade(&mut transaction, 0).await;
    }
    let write = if transaction.is_sqlite() {
        // SQLite would skip one update that leaves the row as it is.
        "UPDATE workbench_format SET version = version + 1;
         UPDATE workbench_format SET version = version - 1"
    } else {
        // Postgres writes the lock to disk. Unlike an update, it needs no replica identity, which
        // the table lacks until it is migrated.
        "SELECT version FROM workbench_format FOR UPDATE"
    };
    transaction.script(write).await?;
    transaction.end().await
}

/// Replicas that start together take turns. The key is "toolrack" in ASCII.
async fn take_turn(transaction: &mut Transaction) -> Result<(), DatabaseError> {
    if !transaction.is_sqlite() {
        let lock = "SELECT pg_advisory_xact_lock(8390047142380659563)";
        transaction.script(lock).await?;
    }
    Ok(())
}

async fn upgrade(transaction: &mut Transaction, found: usize) -> Result<(), DatabaseError> {
    if found > 0 && !transaction.is_sqlite() {
        // Every change reads this table first, so none by an older server can end after this one.
        transaction.script("LOCK TABLE workbench_format").await?;
    }
    for migration in &MIGRATIONS[found..] {
        let own = if transaction.is_sqlite() {
            migration.sqlite
        } else {
            migration.postgres
        };
        for script in [Some(migration.both), own].into_iter().flatten() {
            transaction.script(script).await?;
        }
    }
    if !transaction.is_sqlite() {
        // The table has no primary key, so without this Postgres refuses to update it once it is in
        // a publication. No server of any format notices the difference.
        let identity = "ALTER TABLE workbench_format REPLICA IDENTITY FULL";
        transaction.script(identity).await?;
    }
    let record = sql!("UPDATE workbench_format SET version = ?", CURRENT);
    transaction.fetch(record).await.map(drop)
}

/// The format of a database that may be empty (0), newer, or someone else's.
pub(super) async fn inspect(transaction: &mut Transaction) -> Result<usize, DatabaseError> {
    let tables = match transaction {
        Transaction::Sqlite(_) => sql!("SELECT name FROM sqlite_schema"),
        // Programs often share a Postgres schema; a clash of names fails the migration.
        Transaction::Postgres(..) => sql!(
            "SELECT CAST(tablename AS TEXT) AS name FROM pg_tables
             WHERE schemaname = current_schema() AND tablename = 'workbench_format'"
        ),
    };
    let tables = transaction.fetch(tables).await?;
    if tables.is_empty() {
        Ok(0)
    } else if tables
        .iter()
        .any(|table| table["name"] == "workbench_format")
    {
        stored(transaction).await
    } else {
        Err(DatabaseError::Unsuitable(
            "the file is another program's SQLite database",
        ))
    }
}

/// The format of a workbench database, unless it is newer than this code.
pub(super) async fn stored(transaction: &mut Transaction) -> Result<usize, DatabaseError> {
    let rows = transaction
        .fetch(sql!("SELECT version FROM workbench_format"))
        .await?;
    let version = rows
        .first()
        .and_then(|row| usize::try_from(row["version"].as_u64()?).ok());
    match version {
        Some(version @ 1..=CURRENT) => Ok(version),
        Some(0) | None => Err(DatabaseError::Unsuitable(
            "the database's format version is damaged",
        )),
        Some(found) => Err(DatabaseError::Newer {
            found,
            current: CURRENT,
        }),
    }
}
