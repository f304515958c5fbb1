//! Transactions, each with a deadline.
//!
//! sqlx's pool does not fit. It reports a refused connection only as a timeout, and it waits for
//! an interrupted connection to answer before it gives up that connection's place.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, timeout_at},
};

use super::{
    driver::{Argument, Connection, Driver, Rows},
    format,
};
use crate::store::error::StoreError;

/// The longest that a transaction may take, with waiting and connecting.
pub(super) const PATIENCE: Duration = Duration::from_secs(3);
/// Networks silently drop connections that are idle for long.
const MAX_IDLE: Duration = Duration::from_secs(120);
const READERS: usize = 4;

type Idle = Vec<(Box<dyn Connection>, Instant)>;

pub(super) struct Database {
    pub driver: Box<dyn Driver>,
    idle: Mutex<Idle>,
    readers: Semaphore,
    writers: Semaphore,
}

impl Database {
    pub fn new(driver: impl Driver) -> Self {
        Self {
            idle: Mutex::default(),
            readers: Semaphore::new(READERS),
            writers: Semaphore::new(driver.dialect().writers),
            driver: Box::new(driver),
        }
    }

    /// Runs one statement that changes nothing.
    pub async fn read(&self, sql: &str, arguments: &[Argument<'_>]) -> Result<Rows, StoreError> {
        let begin = self.driver.dialect().begin_read;
        let transaction = self.begin(&self.readers, self.connection(begin)).await?;
        transaction.finish_with(sql, arguments).await
    }

    pub async fn write(&self) -> Result<Transaction<'_>, StoreError> {
        let connection = async {
            let _turn = self.driver.be_next().await?;
            self.connection(self.driver.dialect().begin_write).await
        };
        self.begin(&self.writers, connection).await
    }

    async fn begin<'a>(
        &'a self,
        places: &'a Semaphore,
        connection: impl Future<Output = Result<Box<dyn Connection>, StoreError>>,
    ) -> Result<Transaction<'a>, StoreError> {
        let deadline = Instant::now() + PATIENCE;
        let place = timeout_at(deadline, places.acquire()).await;
        let place = place.ok().and_then(Result::ok).ok_or_else(too_slow)?;
        let connection = self.until(deadline, connection).await?;
        Ok(Transaction {
            database: self,
            connection,
            deadline,
            _place: place,
        })
    }

    /// A connection on which `begin` has run.
    async fn connection(&self, begin: &str) -> Result<Box<dyn Connection>, StoreError> {
        while let Some(mut connection) = self.reuse() {
            if connection.script(begin.to_owned()).await.is_ok() {
                return Ok(connection);
            }
        }
        let mut connection = self.driver.connect().await?;
        // Each time, since the database may have been replaced or upgraded meanwhile.
        format::migrate(&mut *connection, self.driver.dialect()).await?;
        connection.script(begin.to_owned()).await?;
        Ok(connection)
    }

    fn reuse(&self) -> Option<Box<dyn Connection>> {
        let mut idle = self.idle();
        idle.retain(|(_, since)| since.elapsed() < MAX_IDLE);
        idle.pop().map(|(connection, _)| connection)
    }

    async fn until<T>(
        &self,
        deadline: Instant,
        work: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        let result = timeout_at(deadline, work).await;
        let result = result.unwrap_or_else(|_| Err(too_slow()));
        if result.is_err() {
            // What broke one connection has probably broken the others.
            self.idle().clear();
        }
        result
    }

    fn idle(&self) -> MutexGuard<'_, Idle> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Dropping one closes its connection, which rolls it back.
pub(super) struct Transaction<'a> {
    database: &'a Database,
    connection: Box<dyn Connection>,
    deadline: Instant,
    _place: SemaphorePermit<'a>,
}

impl Transaction<'_> {
    pub async fn run(&mut self, sql: &str, arguments: &[Argument<'_>]) -> Result<Rows, StoreError> {
        let sql = self.database.driver.dialect().render(sql);
        let rows = self.connection.rows(sql, arguments);
        self.database.until(self.deadline, rows).await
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

    async fn end(mut self, how: &str) -> Result<(), StoreError> {
        let ended = self.connection.script(how.to_owned());
        self.database.until(self.deadline, ended).await?;
        self.database.idle().push((self.connection, Instant::now()));
        Ok(())
    }
}

fn too_slow() -> StoreError {
    StoreError::new(format!("the store did not answer within {PATIENCE:?}"))
}
