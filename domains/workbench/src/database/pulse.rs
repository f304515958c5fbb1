//! Telling a Postgres that is down from one that is busy.
//!
//! A timeout cannot: a call may rightly wait long for a lock or for its turn. Nor can sqlx's pool,
//! which retries a refused connection and then reports only that it timed out. So when Postgres
//! has answered nobody for a moment, one new connection asks whether it is there.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{Arc, Mutex},
    task::Poll,
    time::{Duration, Instant},
};

use sqlx::{Connection, Executor, PgConnection, postgres::PgConnectOptions};
use tokio::time::sleep;
use toolrack::store::postgres_failure;

use super::error::DatabaseError;

/// Twice the silence and one probe are under the three seconds that the manual promises.
const SILENCE: Duration = Duration::from_millis(400);
const PROBE: Duration = Duration::from_secs(2);

pub(crate) struct Pulse {
    options: PgConnectOptions,
    last_answer: Mutex<Instant>,
    /// Locked during a probe, so that all who wait share one.
    last_failure: tokio::sync::Mutex<Option<(Instant, Arc<sqlx::Error>)>>,
}

impl Pulse {
    pub fn new(options: PgConnectOptions) -> Self {
        Self {
            options,
            last_answer: Instant::now().into(),
            last_failure: None.into(),
        }
    }

    /// Waits for a connection, for as long as Postgres is there and gives them out.
    pub async fn connecting<T>(
        self: &Arc<Self>,
        work: impl Future<Output = sqlx::Result<T>>,
    ) -> Result<T, DatabaseError> {
        let result = self.watch(work, |_| true).await?;
        result.map_err(|error| self.unreachable(&error))
    }

    /// Waits for a statement. A Postgres that refuses further connections can still finish it.
    pub async fn running<T>(
        self: &Arc<Self>,
        work: impl Future<Output = sqlx::Result<T>>,
    ) -> Result<T, DatabaseError> {
        let is_fatal = |error: &sqlx::Error| error.as_database_error().is_none();
        Ok(self.watch(work, is_fatal).await??)
    }

    pub fn unreachable(&self, error: &sqlx::Error) -> DatabaseError {
        DatabaseError::Unreachable(postgres_failure(&self.options, error))
    }

    async fn watch<T>(
        self: &Arc<Self>,
        work: impl Future<Output = sqlx::Result<T>>,
        is_fatal: fn(&sqlx::Error) -> bool,
    ) -> Result<sqlx::Result<T>, DatabaseError> {
        let stopped = async {
            loop {
                let since = Instant::now();
                sleep(SILENCE).await;
                if self.has_answered(since) {
                    continue;
                }
                // On a task of its own, it outlives this call for the others that wait for it.
                if let Ok(Err(error)) = tokio::spawn(self.clone().probe(since)).await
                    && is_fatal(&error)
                    && !self.has_answered(since)
                {
                    return error;
                }
            }
        };
        tokio::select! {
            biased;
            result = work => Ok(result.inspect(|_| self.note_answer())),
            error = stopped => Err(self.unreachable(&error)),
        }
    }

    async fn probe(self: Arc<Self>, since: Instant) -> Result<(), Arc<sqlx::Error>> {
        let mut last_failure = self.last_failure.lock().await;
        match &*last_failure {
            _ if self.has_answered(since) => return Ok(()),
            Some((at, error)) if *at > since => return Err(error.clone()),
            _ => {}
        }
        let ask = async {
            let mut connection = PgConnection::connect_with(&self.options).await?;
            // A pooler accepts connections even while its Postgres is down.
            connection.execute("SELECT 1").await?;
            connection.close().await
        };
        let answer = unless_stalled(ask).await.map_err(Arc::new);
        match &answer {
            Ok(()) => self.note_answer(),
            Err(error) => *last_failure = Some((Instant::now(), error.clone())),
        }
        answer
    }

    fn note_answer(&self) {
        *self.last_answer.lock().expect("nothing panics under it") = Instant::now();
    }

    fn has_answered(&self, since: Instant) -> bool {
        *self.last_answer.lock().expect("nothing panics under it") > since
    }
}

/// Fails once `work` has not been woken for a while. A plain timeout would blame Postgres for the
/// time that a busy server takes to hash the password.
async fn unless_stalled(work: impl Future<Output = sqlx::Result<()>>) -> sqlx::Result<()> {
    let (mut work, mut limit) = (pin!(work), pin!(sleep(PROBE)));
    poll_fn(|context| {
        let stalled = limit.is_elapsed();
        match work.as_mut().poll(context) {
            Poll::Pending if stalled => Poll::Ready(Err(sqlx::Error::PoolTimedOut)),
            Poll::Pending => {
                limit.set(sleep(PROBE));
                limit
                    .as_mut()
                    .poll(context)
                    .map(|()| Err(sqlx::Error::PoolTimedOut))
            }
            done => done,
        }
    })
    .await
}
