//! Erasing what has expired.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use toolrack_core::store::StoreError;

use super::{database::Database, usage};

/// The shortest time between two sweeps.
const MIN_SWEEP_INTERVAL: Duration = Duration::from_secs(60);

/// Sweeps now, and again after this process has `written` or when something is due to expire.
pub(super) async fn sweep_periodically(database: Arc<Database>, written: Arc<Notify>) {
    loop {
        let next = sweep(&database).await.unwrap_or_else(|error| {
            tracing::debug!(%error, "could not erase the store's expired records");
            Some(MIN_SWEEP_INTERVAL)
        });
        sleep(MIN_SWEEP_INTERVAL).await;
        match next {
            Some(next) => {
                drop(timeout(next.saturating_sub(MIN_SWEEP_INTERVAL), written.notified()).await)
            }
            None => written.notified().await,
        }
    }
}

/// Erases some expired records, of any server, and says whether there were any.
pub(super) async fn erase_batch(database: &Database) -> Result<bool, StoreError> {
    let expired = "digest IN (SELECT digest FROM toolrack_records WHERE expires_at <= {now}
                              ORDER BY expires_at LIMIT 200 {lock or skip})";
    usage::erase(database, expired, &[]).await
}

/// Erases all expired rows, and returns how long it is until the next one expires.
async fn sweep(database: &Database) -> Result<Option<Duration>, StoreError> {
    while erase_batch(database).await? {}
    let mut transaction = database.write().await?;
    for sql in [
        "DELETE FROM toolrack_subscriptions WHERE expires_at <= {now}",
        "DELETE FROM toolrack_messages WHERE expires_at <= {now}",
    ] {
        transaction.run(sql, &[]).await?;
    }
    let next = "SELECT MIN(soonest) - {now} FROM (
                    SELECT MIN(expires_at) AS soonest FROM toolrack_records
                    UNION ALL SELECT MIN(expires_at) FROM toolrack_messages
                ) AS both_tables";
    let rows = transaction.finish_with(next, &[]).await?;
    let next = rows.first().map_or(Ok(None), |row| row.optional(0))?;
    Ok(next.map(|millis| Duration::from_millis(millis.max(0).cast_unsigned())))
}
