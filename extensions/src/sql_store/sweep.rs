//! Erasing what has expired.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{Mutex, Notify},
    time::{Instant, sleep, timeout},
};
use toolrack_core::store::{DROPPED_RETENTION, Put};

use super::{
    change::{Change, Outcome, RowId},
    database::Database,
    failure::Failure,
};

/// The time between two sweeps, while this process writes.
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
/// The shortest time while it does not. A serverless database sleeps in between.
const IDLE_SWEEP_INTERVAL: Duration = Duration::from_secs(6 * 60 * 60);
/// SQLite writes what it erases to its log, and the disk may be nearly full.
const MAX_BATCH: usize = 100;
const MAX_LOG_BATCH: usize = 500;
const MAX_BATCH_BYTES: u64 = 1 << 20;

pub(super) struct Sweeper {
    database: Arc<Database>,
    pub written: Notify,
    /// When a refused writer last began to make room, and whether it could.
    last_attempt: Mutex<Option<(Instant, bool)>>,
}

impl Sweeper {
    pub fn new(database: Arc<Database>) -> Self {
        Self {
            database,
            written: Notify::new(),
            last_attempt: Mutex::default(),
        }
    }

    /// Sweeps now, and again after this process has written or when something is due to expire.
    pub async fn run(self: Arc<Self>) {
        loop {
            let next = self.sweep().await.unwrap_or_else(|failure| {
                tracing::debug!(error = %failure.error, "could not erase the store's expired records");
                Some(Duration::ZERO)
            });
            sleep(SWEEP_INTERVAL).await;
            let written = self.written.notified();
            match next {
                Some(next) => drop(timeout(next.max(IDLE_SWEEP_INTERVAL), written).await),
                None => written.await,
            }
        }
    }

    /// Erases some expired records for a write that was sent at `since` and found no room, and says
    /// whether there were any. Writers that are refused together share one attempt.
    pub async fn make_room(&self, since: Instant) -> Result<bool, Failure> {
        let mut last_attempt = self.last_attempt.lock().await;
        if let Some((_, has_erased)) = last_attempt.filter(|(began, _)| *began >= since) {
            return Ok(has_erased);
        }
        let began = Instant::now();
        let erased = self.erase_batch().await;
        *last_attempt = Some((began, matches!(erased, Ok(true))));
        erased
    }

    /// Erases some expired records, of any server, and says whether there were any.
    async fn erase_batch(&self) -> Result<bool, Failure> {
        let sql = format!(
            "SELECT digest, total_account, owner_account, size FROM toolrack_records
             WHERE expires_at <= {{now}} ORDER BY expires_at LIMIT {MAX_BATCH}"
        );
        let mut changes = Vec::new();
        let mut bytes = 0;
        for row in self.database.writers.run(&sql, &[]).await? {
            bytes += row.amount(3)?;
            if bytes > MAX_BATCH_BYTES && !changes.is_empty() {
                break;
            }
            let row = RowId {
                digest: row.digest(0)?,
                total_account: row.digest(1)?,
                owner_account: row.digest(2)?,
            };
            changes.push(Change {
                row,
                expected: None,
                new: None,
            });
        }
        if changes.is_empty() {
            return Ok(false);
        }
        changes.sort_by_key(|change| change.row.digest);
        let changes: Vec<_> = changes.iter().collect();
        let outcomes = self.database.writers.write(&changes).await?;
        let is_erased = |outcome: &Outcome| matches!(outcome, Outcome::Decided(Put::Stored(..)));
        Ok(outcomes.iter().any(is_erased))
    }

    /// Erases all expired rows, and returns how long it is until the next one expires.
    async fn sweep(&self) -> Result<Option<Duration>, Failure> {
        while self.erase_batch().await? {}
        let writers = &self.database.writers;
        for sql in [
            "DELETE FROM toolrack_subscriptions WHERE expires_at <= {now}",
            "DELETE FROM toolrack_messages WHERE expires_at <= {now}",
        ] {
            writers.run(sql, &[]).await?;
        }
        let entries = format!(
            "DELETE FROM toolrack_log_entries WHERE (server, position) IN (
                 SELECT server, position FROM toolrack_log_entries
                 WHERE expires_at <= {{now}} ORDER BY expires_at LIMIT {MAX_LOG_BATCH}
             ) RETURNING position"
        );
        while !writers.run(&entries, &[]).await?.is_empty() {}
        let topics = "DELETE FROM toolrack_log_topics WHERE bytes = 0 AND expires_at <= {now} - $1";
        writers.run(topics, &[DROPPED_RETENTION.into()]).await?;
        let next = "SELECT MIN(soonest) - {now} FROM (
                        SELECT MIN(expires_at) AS soonest FROM toolrack_records
                        UNION ALL SELECT MIN(expires_at) FROM toolrack_messages
                        UNION ALL SELECT MIN(expires_at) FROM toolrack_log_entries
                    ) AS all_tables";
        let rows = writers.run(next, &[]).await?;
        let next = rows.first().map_or(Ok(None), |row| row.optional(0))?;
        Ok(next.map(|millis| Duration::from_millis(millis.max(0).cast_unsigned())))
    }
}
