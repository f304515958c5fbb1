//! A small connection pool, and transactions that each have a deadline.
//!
//! sqlx's pool does not fit. It reports a refused connection only as a timeout, and it waits for
//! an interrupted connection to answer before it lets another connection replace it.

use std::{sync::Mutex, time::Duration};

use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, timeout_at},
};
use toolrack_core::{store::StoreError, util::lock};

use super::{
    backend::{Argument, Backend, Connection, Rows},
    format,
};

/// The longest that a transaction may take, with waiting and connecting.
pub(super) const STORE_TIMEOUT: Duration = Duration::from_secs(3);
/// Networks silently drop connections that are idle for long.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_READERS: usize = 4;

pub(super) struct Database {
    pub backend: Box<dyn Backend>,
    /// Unused connections, each with the time of its last use.
    idle: Mutex<Vec<(Box<dyn Connection>, Instant)>>,
    readers: Semaphore,
    writers: Semaphore,
}

impl Database {
    pub fn new(backend: impl Backend) -> Self {
        Self {
            idle: Mutex::default(),
            readers: Semaphore::new(MAX_READERS),
            writers: Semaphore::new(backend.dialect().max_writers),
            backend: Box::new(backend),
        }
    }

    /// Runs one statement that changes nothing.
    pub async fn read(&self, sql: &str, arguments: &[Argument<'_>]) -> Result<Rows, StoreError> {
        let begin = self.backend.dialect().begin_read;
        let transaction = self.begin(&self.readers, self.connection(begin)).await?;
        transaction.finish_with(sql, arguments).await
    }

    pub async fn write(&self) -> Result<Transaction<'_>, StoreError> {
        let connection = async {
            let _lock = self.backend.queue_for_write().await?;
            self.connection(self.backend.dialect().begin_write).await
        };
        self.begin(&self.writers, connection).await
    }

    async fn begin<'a>(
        &'a self,
        permits: &'a Semaphore,
        connection: impl Future<Output = Result<Box<dyn Connection>, StoreError>>,
    ) -> Result<Transaction<'a>, StoreError> {
        let deadline = Instant::now() + STORE_TIMEOUT;
        let permit = timeout_at(deadline, permits.acquire()).await;
        let permit = permit.ok().and_then(Result::ok).ok_or_else(timeout_error)?;
        let connection = self.with_deadline(deadline, connection).await?;
        Ok(Transaction {
            database: self,
            connection,
            deadline,
            _permit: permit,
        })
    }

    /// A connection on which `begin` has run.
    async fn connection(&self, begin: &str) -> Result<Box<dyn Connection>, StoreError> {
        while let Some(mut connection) = self.take_idle() {
            if connection.script(begin.to_owned()).await.is_ok() {
                return Ok(connection);
            }
        }
        let mut connection = self.backend.connect().await?;
        // Every new connection checks the format, since the database may have been replaced or
        // upgraded meanwhile.
        format::migrate(&mut *connection, self.backend.dialect()).await?;
        connection.script(begin.to_owned()).await?;
        Ok(connection)
    }

    fn take_idle(&self) -> Option<Box<dyn Connection>> {
        let mut idle = lock(&self.idle);
        idle.retain(|(_, since)| since.elapsed() < IDLE_TIMEOUT);
        idle.pop().map(|(connection, _)| connection)
    }

    async fn with_deadline<T>(
        &self,
        deadline: Instant,
        work: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        let result = timeout_at(deadline, work).await;
        let result = result.unwrap_or_else(|_| Err(timeout_error()));
        if result.is_err() {
            // What broke one connection has probably broken the others.
            lock(&self.idle).clear();
        }
        result
    }
}

/// An open transaction. Dropping it closes its connection, which rolls it back.
pub(super) struct Transaction<'a> {
    database: &'a Database,
    connection: Box<dyn Connection>,
    deadline: Instant,
    _permit: SemaphorePermit<'a>,
}

impl Transaction<'_> {
    pub async fn run(&mut self, sql: &str, arguments: &[Argument<'_>]) -> Result<Rows, StoreError> {
        let sql = self.database.backend.dialect().render(sql);
        let rows = self.connection.rows(sql, arguments);
        self.database.with_deadline(self.deadline, rows).await
    }

    /// Runs a last statement, and commits.
    pub async fn finish_with(
        mut self,
        sql: &str,
        arguments: &[Argument<'_>],
    ) -> Result<Rows, StoreError> {
        let rows = self.run(sql, arguments).await?;
        self.commit().await?;
        Ok(rows)
    }

    pub async fn commit(self) -> Result<(), StoreError> {
        self.end("COMMIT").await
    }

    pub async fn roll_back(self) -> Result<(), StoreError> {
        self.end("ROLLBACK").await
    }

    async fn end(mut self, statement: &str) -> Result<(), StoreError> {
        let ended = self.connection.script(statement.to_owned());
        self.database.with_deadline(self.deadline, ended).await?;
        lock(&self.database.idle).push((self.connection, Instant::now()));
        Ok(())
    }
}

fn timeout_error() -> StoreError {
    StoreError::new(format!("the store did not answer within {STORE_TIMEOUT:?}"))
}
