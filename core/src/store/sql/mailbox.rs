//! Messages between processes.
//!
//! Each process keeps a row for each topic that it hears. A publisher leaves a copy of its message
//! for each such row, and so knows whether anyone listens. The recipient deletes the copies that it
//! has read; a cursor would skip rows, since Postgres commits them out of order.

use std::{collections::HashSet, sync::Arc, time::Duration};

use tokio::{
    sync::{mpsc, oneshot, watch},
    task::JoinSet,
    time::{Instant, sleep},
};

use super::{database::Database, driver::Argument::Bytes};
use crate::store::{
    error::StoreError,
    hub::{Hub, Topic},
    interface::Event,
};

/// How long a subscription's row outlives its process.
const LIFETIME: Duration = Duration::from_secs(30);
const RENEWAL: Duration = Duration::from_secs(10);
/// How often to look for messages while the database tells of them, or fails.
const SLOW_POLL: Duration = Duration::from_secs(1);
const BATCH: usize = 64;

/// A new subscription's topic, and whom to tell once other processes can see it.
pub(super) type Request = (Topic, oneshot::Sender<()>);

/// Leaves `message` for the other processes that hear `topic`, and says whether there are any.
pub(super) async fn post(
    database: &Database,
    sender: i64,
    topic: &[u8],
    message: &[u8],
) -> Result<bool, StoreError> {
    let sql = "INSERT INTO toolrack_messages (process, topic, expires_at, body)
               SELECT process, topic, {now} + $3, $4 FROM toolrack_subscriptions
               WHERE topic = $1 AND process <> $2 AND expires_at > {now}
               RETURNING {ring process}";
    // A copy outlives the row that it was made for, whose lapse tells the recipient of the loss.
    let lifetime = LIFETIME * 2;
    let arguments = [Bytes(topic), sender.into(), lifetime.into(), Bytes(message)];
    let transaction = database.write().await?;
    Ok(!transaction.finish_with(sql, &arguments).await?.is_empty())
}

/// Keeps this process's rows in step with its hub, and brings the hub its messages.
pub(super) struct Mailbox {
    database: Arc<Database>,
    hub: Arc<Hub>,
    process: i64,
    registered: HashSet<Topic>,
    /// When the rows were last renewed, unless a failure has left them in doubt.
    renewed: Option<Instant>,
    /// Topics with a subscription that other processes could not see for a while.
    interrupted: HashSet<Topic>,
    /// The ids of messages that the hub has had, and that are not deleted yet.
    delivered: Vec<String>,
}

impl Mailbox {
    pub fn new(database: Arc<Database>, hub: Arc<Hub>, process: i64) -> Self {
        Self {
            database,
            hub,
            process,
            registered: HashSet::new(),
            renewed: None,
            interrupted: HashSet::new(),
            delivered: Vec::new(),
        }
    }

    pub async fn run(mut self, mut requests: mpsc::UnboundedReceiver<Request>) {
        let (bell, mut rung) = watch::channel(false);
        let bell = Arc::new(bell);
        let mut listener = JoinSet::new();
        let mut next_listen = Instant::now();
        let mut waiting = Vec::new();
        let mut failing = false;
        let mut pause = None;
        loop {
            tokio::select! {
                1.. = requests.recv_many(&mut waiting, 1024) => {}
                () = self.hub.abandoned.notified() => {}
                () = sleep(pause.unwrap_or_default()), if pause.is_some() => {}
                _ = rung.changed(), if pause.is_some() => {}
                Some(_) = listener.join_next() => drop(bell.send_replace(false)),
            }
            let wanted = self.hub.topics();
            let result = self.turn(&wanted, &mut waiting).await;
            if let (Err(error), false) = (&result, failing) {
                tracing::warn!(%error, "cannot hear other processes until the store is back");
            }
            failing = result.is_err();
            pause = if wanted.is_empty() {
                None
            } else if !failing && !self.delivered.is_empty() {
                Some(Duration::ZERO)
            } else if failing || *rung.borrow() {
                Some(SLOW_POLL)
            } else {
                Some(self.database.driver.dialect().poll)
            };
            if pause.is_some() && !failing && listener.is_empty() && next_listen <= Instant::now() {
                listener.spawn(self.database.driver.listen(self.process, bell.clone()));
                next_listen = Instant::now() + RENEWAL;
            }
        }
    }

    async fn turn(
        &mut self,
        wanted: &HashSet<Topic>,
        waiting: &mut Vec<Request>,
    ) -> Result<(), StoreError> {
        let registered = self.register(wanted).await;
        for (topic, subscriber) in waiting.drain(..) {
            if registered.is_err() || subscriber.send(()).is_err() {
                self.interrupted.insert(topic);
            }
        }
        self.interrupted.retain(|topic| wanted.contains(topic));
        registered?;
        for topic in std::mem::take(&mut self.interrupted) {
            self.hub.send(&topic, Event::Missed).await;
        }
        if wanted.is_empty() {
            return Ok(());
        }
        self.collect().await
    }

    /// Makes every write that is due, in one transaction.
    async fn register(&mut self, wanted: &HashSet<Topic>) -> Result<(), StoreError> {
        let fresh = self.renewed.filter(|then| then.elapsed() < RENEWAL);
        if fresh.is_some() && self.delivered.is_empty() && *wanted == self.registered {
            return Ok(());
        }
        self.renewed = None;
        let renewed = fresh.unwrap_or_else(Instant::now);
        let process = self.process.into();
        let mut transaction = self.database.write().await?;
        if fresh.is_none() {
            let sql = "UPDATE toolrack_subscriptions SET expires_at = {now} + $2
                       WHERE process = $1 AND expires_at > {now} RETURNING topic";
            let mut alive = HashSet::new();
            for row in transaction.run(sql, &[process, LIFETIME.into()]).await? {
                alive.insert(row.bytes(0)?);
            }
            self.interrupted.extend(&self.registered - &alive);
            self.registered = alive;
        }
        for topic in wanted - &self.registered {
            let sql = "INSERT INTO toolrack_subscriptions VALUES ($1, $2, {now} + $3)
                       ON CONFLICT (topic, process) DO UPDATE SET expires_at = excluded.expires_at";
            let arguments = [Bytes(&topic), process, LIFETIME.into()];
            transaction.run(sql, &arguments).await?;
        }
        for topic in &self.registered - wanted {
            let sql = "DELETE FROM toolrack_subscriptions WHERE topic = $1 AND process = $2";
            transaction.run(sql, &[Bytes(&topic), process]).await?;
        }
        if !self.delivered.is_empty() {
            let ids = self.delivered.join(", ");
            let sql = format!("DELETE FROM toolrack_messages WHERE process = $1 AND id IN ({ids})");
            transaction.run(&sql, &[process]).await?;
        }
        transaction.commit().await?;
        self.registered.clone_from(wanted);
        self.renewed = Some(renewed);
        self.delivered.clear();
        Ok(())
    }

    async fn collect(&mut self) -> Result<(), StoreError> {
        let sql = format!(
            "SELECT id, topic, body FROM toolrack_messages WHERE process = $1
             ORDER BY id LIMIT {BATCH}"
        );
        let rows = self.database.read(&sql, &[self.process.into()]).await;
        for row in rows.inspect_err(|_| self.renewed = None)? {
            let (id, topic, body) = (row.integer(0)?, row.bytes(1)?, row.bytes(2)?);
            self.delivered.push(id.to_string());
            self.hub.send(&topic, Event::Message(body.into())).await;
        }
        Ok(())
    }
}
