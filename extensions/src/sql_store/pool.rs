//! A few connections, and sessions on them that each have a deadline.
//!
//! sqlx's pool does not fit. It reports a refused connection only as a timeout, it waits for an
//! interrupted connection to answer before it lets another replace it, and it spends a round trip
//! on each connection that is given back.

use std::{
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use tokio::{
    sync::{Notify, Semaphore, SemaphorePermit, oneshot},
    time::{Instant, sleep, sleep_until, timeout, timeout_at},
};
use toolrack_core::{store::StoreErrorKind, util::lock};

use super::{
    backend::{Argument, Backend, Connection, Rows},
    change::{Change, Outcome},
    failure::{Failure, FailureKind},
    format,
};

/// How long to wait for a connection, and then for the statements on it.
pub(super) const STORE_TIMEOUT: Duration = Duration::from_secs(3);
/// Networks silently drop connections that are idle for long, and some databases sleep only once
/// all are closed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_BACKOFF: Duration = Duration::from_secs(1);
/// How long a failure slows the opening of connections.
const FAILURE_MEMORY: Duration = Duration::from_secs(5);

pub(super) struct Pool {
    backend: Arc<dyn Backend>,
    writes: bool,
    permits: Semaphore,
    shared: Arc<Shared>,
    /// Each open connection has a clone.
    open: Arc<()>,
}

/// What the pool's background tasks use too.
#[derive(Default)]
struct Shared {
    state: Mutex<PoolState>,
    returned: Notify,
}

#[derive(Default)]
struct PoolState {
    /// Unused connections, each with the time of its last use.
    idle: Vec<(Pooled, Instant)>,
    is_closing_idle: bool,
    backoff: Option<Backoff>,
}

struct Pooled {
    connection: Box<dyn Connection>,
    _open: Arc<()>,
}

struct Backoff {
    last_failure: Failure,
    failed_at: Instant,
    delay: Duration,
    next_attempt: Instant,
}

impl Pool {
    pub fn new(backend: Arc<dyn Backend>, size: usize, writes: bool) -> Self {
        Self {
            backend,
            writes,
            permits: Semaphore::new(size),
            shared: Arc::default(),
            open: Arc::default(),
        }
    }

    /// Runs one statement, which must do no harm if it runs twice.
    pub async fn run(&self, sql: &str, arguments: &[Argument<'_>]) -> Result<Rows, Failure> {
        self.run_within(STORE_TIMEOUT, sql, arguments).await
    }

    pub async fn run_within(
        &self,
        timeout: Duration,
        sql: &str,
        arguments: &[Argument<'_>],
    ) -> Result<Rows, Failure> {
        self.run_all(timeout, &[sql], arguments).await
    }

    /// Runs statements that share their arguments, and gives the rows of the first. Several are
    /// atomic only where the connection needs a transaction anyway.
    pub async fn run_all(
        &self,
        timeout: Duration,
        statements: &[&str],
        arguments: &[Argument<'_>],
    ) -> Result<Rows, Failure> {
        again_if_disconnected(|| async {
            let mut session = self.begin(false, timeout).await?;
            let mut rows = session.run(statements[0], arguments).await;
            for sql in &statements[1..] {
                if rows.is_ok() {
                    rows = session.run(sql, arguments).await.and(rows);
                }
            }
            session.finish(rows).await
        })
        .await
    }

    pub async fn write(&self, changes: &[&Change]) -> Result<Vec<Outcome>, Failure> {
        // The link may be slow, so each megabyte gets a second more.
        let bytes: usize = changes.iter().map(|change| change.bytes()).sum();
        let timeout = STORE_TIMEOUT + Duration::from_micros(bytes as u64);
        again_if_disconnected(|| async {
            let mut session = self.begin(false, timeout).await?;
            let write = self.backend.write(&mut *session.pooled.connection, changes);
            let outcomes = self.watch(session.deadline, write).await;
            session.finish(outcomes).await
        })
        .await
    }

    pub async fn transaction(&self) -> Result<Session<'_>, Failure> {
        again_if_disconnected(|| self.begin(true, STORE_TIMEOUT)).await
    }

    async fn begin(&self, is_transaction: bool, timeout: Duration) -> Result<Session<'_>, Failure> {
        let session = self.try_begin(is_transaction, timeout).await;
        session.map_err(Failure::before_sending)
    }

    async fn try_begin(
        &self,
        is_transaction: bool,
        timeout: Duration,
    ) -> Result<Session<'_>, Failure> {
        let dialect = self.backend.dialect();
        let deadline = Instant::now() + STORE_TIMEOUT;
        let Ok(Ok(permit)) = timeout_at(deadline, self.permits.acquire()).await else {
            return Err(self.why_waiting());
        };
        let mut pooled = self.connection(deadline).await?;
        let is_transaction = is_transaction || pooled.connection.needs_transaction(self.writes);
        if is_transaction && self.writes {
            let begin = async {
                let _turn = self.backend.queue_for_write().await?;
                let begin = dialect.begin_write.to_owned();
                pooled.connection.script(begin).await
            };
            if dialect.is_file {
                let locked = |_| Failure::busy("another process has locked the store");
                timeout_at(deadline, begin).await.map_err(locked)??;
            } else {
                self.watch(deadline, begin).await?;
            }
        } else if is_transaction {
            let begin = pooled.connection.script(dialect.begin_read.to_owned());
            self.watch(deadline, begin).await?;
        }
        Ok(Session {
            pool: self,
            pooled,
            is_transaction,
            deadline: Instant::now() + timeout,
            _permit: permit,
        })
    }

    /// An idle connection, or a new one as soon as the backoff allows, or one that is given back.
    async fn connection(&self, deadline: Instant) -> Result<Pooled, Failure> {
        loop {
            let next_attempt = {
                let mut state = lock(&self.shared.state);
                if let Some((pooled, _)) = state.idle.pop() {
                    return Ok(pooled);
                }
                state.wait_for_attempt()
            };
            if let Some(next_attempt) = next_attempt {
                tokio::select! {
                    () = sleep_until(next_attempt) => continue,
                    () = self.shared.returned.notified() => continue,
                    () = sleep_until(deadline) => return Err(self.why_waiting()),
                }
            }
            let failure = match self.connect(deadline).await {
                Ok(pooled) => return Ok(pooled),
                Err(failure) => failure,
            };
            lock(&self.shared.state).back_off(&failure);
            // A database that has no room for another connection still serves those that are open.
            if Arc::strong_count(&self.open) == 1 || Instant::now() >= deadline {
                return Err(failure);
            }
        }
    }

    /// A connection that comes after `deadline` is kept for the next operation. Otherwise a database
    /// that is slow to wake, or very far away, could never be reached.
    async fn connect(&self, deadline: Instant) -> Result<Pooled, Failure> {
        let backend = self.backend.clone();
        let open = Arc::downgrade(&self.open);
        let shared = self.shared.clone();
        let (sender, connected) = oneshot::channel();
        tokio::spawn(async move {
            let connect = async {
                // Every new connection checks the format, since the database may have been replaced
                // or upgraded meanwhile.
                let connection =
                    format::migrate(backend.connect().await?, backend.dialect()).await?;
                let _open = open.upgrade().unwrap_or_default();
                Ok(Pooled { connection, _open })
            };
            let result = timeout(CONNECT_TIMEOUT, connect).await;
            if let Err(Ok(late)) = sender.send(result.unwrap_or_else(|_| Err(no_answer())))
                && lock(&shared.state).idle.is_empty()
            {
                shared.give_back(late);
            }
        });
        match timeout_at(deadline, connected).await {
            Ok(Ok(result)) => result,
            _ => Err(no_answer()),
        }
    }

    /// The error for an operation that never got its turn.
    pub fn why_waiting(&self) -> Failure {
        let mut state = lock(&self.shared.state);
        match state.recent_backoff() {
            Some(backoff) => backoff.last_failure.clone().before_sending(),
            None => Failure::busy("the store has more to do than it can take"),
        }
    }

    /// Runs `work` on an open connection, until `deadline`.
    async fn watch<T>(
        &self,
        deadline: Instant,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let result = timeout_at(deadline, work).await;
        let result = result.unwrap_or_else(|_| Err(no_answer()));
        if let Err(failure) = &result
            && !failure.spares_connection()
        {
            let mut state = lock(&self.shared.state);
            // What broke one connection has probably broken the others.
            state.idle.clear();
            state.back_off(failure);
        }
        result
    }
}

impl Shared {
    fn give_back(self: &Arc<Self>, pooled: Pooled) {
        let mut state = lock(&self.state);
        state.idle.push((pooled, Instant::now()));
        if !std::mem::replace(&mut state.is_closing_idle, true) {
            tokio::spawn(close_idle(Arc::downgrade(self)));
        }
        self.returned.notify_one();
    }
}

impl PoolState {
    fn recent_backoff(&mut self) -> Option<&mut Backoff> {
        let backoff = self.backoff.as_mut();
        backoff.filter(|backoff| backoff.failed_at.elapsed() < FAILURE_MEMORY)
    }

    /// The first failure costs no delay, since a connection may simply have grown stale.
    fn back_off(&mut self, failure: &Failure) {
        let doubled = |backoff: &mut Backoff| {
            (backoff.delay * 2).clamp(Duration::from_millis(50), MAX_BACKOFF)
        };
        let delay = self.recent_backoff().map(doubled).unwrap_or_default();
        self.backoff = Some(Backoff {
            last_failure: failure.clone(),
            failed_at: Instant::now(),
            delay,
            next_attempt: Instant::now() + delay,
        });
    }

    /// Until when to wait, or `None` if the caller may connect now.
    fn wait_for_attempt(&mut self) -> Option<Instant> {
        let backoff = self.recent_backoff()?;
        if backoff.next_attempt > Instant::now() {
            return Some(backoff.next_attempt);
        }
        backoff.next_attempt = Instant::now() + backoff.delay;
        None
    }
}

async fn close_idle(shared: Weak<Shared>) {
    loop {
        sleep(IDLE_TIMEOUT / 2).await;
        let Some(shared) = shared.upgrade() else {
            return;
        };
        let mut state = lock(&shared.state);
        state.idle.retain(|(_, used)| used.elapsed() < IDLE_TIMEOUT);
        if state.idle.is_empty() {
            state.is_closing_idle = false;
            return;
        }
    }
}

/// A database closes its idle connections when it restarts or goes to sleep.
async fn again_if_disconnected<T, F>(attempt: impl Fn() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    match attempt().await {
        Err(first) if first.kind == FailureKind::Disconnected => {
            // The second attempt cannot undo the doubt about the first.
            attempt().await.map_err(|mut second| {
                if first.error.kind() == StoreErrorKind::InDoubt {
                    second.error = second.error.with_kind(StoreErrorKind::InDoubt);
                }
                second
            })
        }
        result => result,
    }
}

fn no_answer() -> Failure {
    Failure::other(format!("the store did not answer within {STORE_TIMEOUT:?}"))
}

/// The use of one connection. Dropping it closes the connection, which rolls back its transaction.
pub(super) struct Session<'a> {
    pool: &'a Pool,
    pooled: Pooled,
    is_transaction: bool,
    deadline: Instant,
    _permit: SemaphorePermit<'a>,
}

impl Session<'_> {
    pub async fn run(&mut self, sql: &str, arguments: &[Argument<'_>]) -> Result<Rows, Failure> {
        let sql = self.pool.backend.dialect().render(sql);
        let rows = self.pooled.connection.rows(sql, arguments);
        self.pool.watch(self.deadline, rows).await
    }

    /// Commits if `result` is good, and otherwise rolls back.
    pub async fn finish<T>(mut self, result: Result<T, Failure>) -> Result<T, Failure> {
        let end = match &result {
            Ok(_) => "COMMIT",
            Err(failure) if failure.spares_connection() => "ROLLBACK",
            Err(_) => return result,
        };
        if self.is_transaction {
            let end = self.pooled.connection.script(end.to_owned());
            if let Err(failure) = self.pool.watch(self.deadline, end).await {
                return result.and(Err(failure));
            }
        }
        self.pool.shared.give_back(self.pooled);
        result
    }
}
