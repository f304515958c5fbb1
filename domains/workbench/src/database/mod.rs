//! SQLite and Postgres behind one interface. Nothing here knows the workbench's tables.

mod error;
mod format;
mod location;
mod pools;
mod pulse;
mod sql;
mod sqlite_file;
mod transaction;

pub(crate) use error::{DatabaseError, db_error};
pub(crate) use location::Location;
use pools::{Pools, Purpose};
pub(crate) use sql::{Bind, Sql, sql};
use tokio::sync::OnceCell;
use toolrack::ToolError;
pub(crate) use transaction::Transaction;

pub(crate) struct Database {
    location: Location,
    pools: OnceCell<Pools>,
}

impl Database {
    /// Touches nothing until it is opened or used.
    pub fn at(location: Location) -> Self {
        let pools = OnceCell::new();
        Self { location, pools }
    }

    /// Connects and migrates now, so that a bad setting stops the server.
    pub async fn open(&self) -> Result<(), DatabaseError> {
        self.pools().await.map(drop)
    }

    /// A transaction that sees one snapshot. Dropping it ends it.
    pub async fn read(&self) -> Result<Transaction, ToolError> {
        self.begin(Purpose::Read).await
    }

    /// Like [`read`](Self::read), on connections that no other work waits for.
    pub async fn search(&self) -> Result<Transaction, ToolError> {
        self.begin(Purpose::Search).await
    }

    /// A transaction that may write. Dropping it rolls it back.
    pub async fn write(&self) -> Result<Transaction, ToolError> {
        let mut transaction = self.begin(Purpose::Write).await?;
        // A newer replica may have migrated the database since this one started.
        let format = format::stored(&mut transaction).await;
        format.map_err(DatabaseError::for_caller)?;
        Ok(transaction)
    }

    /// Tries a write, and creates and migrates nothing.
    pub async fn check(&self) -> Result<(), DatabaseError> {
        if let Location::Sqlite { path, is_default } = &self.location {
            let is_missing = matches!(path.try_exists(), Ok(false));
            if is_missing && !is_default {
                let path = std::path::absolute(path).unwrap_or_else(|_| path.clone());
                return Err(DatabaseError::Missing(path));
            }
            sqlite_file::try_disk(path)?;
            if is_missing {
                return Ok(());
            }
        }
        let pools = Pools::connect(&self.location).await?;
        let verdict = async { format::try_write(pools.begin(Purpose::Write).await?).await }.await;
        pools.close().await;
        verdict
    }

    pub async fn close(&self) {
        if let Some(pools) = self.pools.get() {
            pools.close().await;
        }
    }

    async fn begin(&self, purpose: Purpose) -> Result<Transaction, ToolError> {
        // Only the default file is opened this late, and its user is at this machine.
        let pools = self.pools().await.map_err(|problem| {
            let place = self.location.describe();
            db_error(format!("{place}: {problem}."))
                .with_hint("WORKBENCH_DATABASE_URL can name another database.")
        })?;
        pools
            .begin(purpose)
            .await
            .map_err(DatabaseError::for_caller)
    }

    async fn pools(&self) -> Result<&Pools, DatabaseError> {
        let open = || Box::pin(Pools::open(&self.location));
        self.pools.get_or_try_init(open).await
    }
}
