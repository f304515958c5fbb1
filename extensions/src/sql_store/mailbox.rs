//! Messages between processes.
//!
//! Each process keeps a row in `toolrack_subscriptions` for each topic that it subscribes to. A
//! publisher inserts a copy of its message for each such row, and so knows whether anyone listens.
//! The recipient deletes the copies that it has read. A cursor would skip rows, since Postgres
//! commits them out of order.
//!
//! One task in each process runs a [`Mailbox`]. It wakes when the subscriptions change, when the
//! database sends a notification, or when it is time to poll. It then brings the process's rows up
//! to date and reads its messages. If a row has expired or could not be written, messages may have
//! been lost, so that topic's subscribers get [`Event::Missed`].

use std::{collections::HashSet, sync::Arc, time::Duration};

use tokio::{
    sync::{mpsc, oneshot, watch},
    task::JoinSet,
    time::{Instant, sleep},
};
use toolrack_core::store::{Event, StoreError, Subscriptions};

use super::{
    backend::Argument::{Bytes, Text},
    database::Database,
};

/// How long a subscription's row outlives its process.
const SUBSCRIPTION_TTL: Duration = Duration::from_secs(30);
const RENEWAL_INTERVAL: Duration = Duration::from_secs(10);
/// How often to look for messages while notifications work, or while the database is down.
const SLOW_POLL_INTERVAL: Duration = Duration::from_secs(1);
const MAX_BATCH: usize = 64;

/// The digest of the server's name and a topic.
type Topic = Vec<u8>;

/// A new subscription's topic, and a channel that is signalled once other processes can see it.
pub(super) type NewSubscription = (Topic, oneshot::Sender<()>);

/// Inserts `message` for the other processes that subscribe to `topic`, and says if there are any.
pub(super) async fn publish(
    database: &Database,
    sender: i64,
    topic: &[u8],
    message: &[u8],
) -> Result<bool, StoreError> {
    let sql = "INSERT INTO toolrack_messages (process, topic, expires_at, body)
               SELECT process, topic, {now} + $3, $4 FROM toolrack_subscriptions
               WHERE topic = $1 AND process <> $2 AND expires_at > {now}
               RETURNING {notify process}";
    // A message outlives the subscription's row. So if it expires unread, the row has expired too,
    // and the recipient learns from that of the loss.
    let lifetime = SUBSCRIPTION_TTL * 2;
    let arguments = [Bytes(topic), sender.into(), lifetime.into(), Bytes(message)];
    // In a transaction, because a single statement is sent again if its connection breaks.
    let mut transaction = database.writers.transaction().await?;
    let recipients = transaction.run(sql, &arguments).await;
    Ok(!transaction.finish(recipients).await?.is_empty())
}

/// Registers this process's subscriptions in the database, and delivers their messages.
pub(super) struct Mailbox {
    database: Arc<Database>,
    subscriptions: Subscriptions,
    process: i64,
    registered: HashSet<Topic>,
    /// When the rows were last renewed, unless a failure has left them in doubt.
    renewed: Option<Instant>,
    /// Topics with a subscription that other processes could not see for a while.
    interrupted: HashSet<Topic>,
    /// The ids of messages that have been delivered, and are not deleted yet.
    delivered: Vec<i64>,
}

impl Mailbox {
    pub fn new(database: Arc<Database>, subscriptions: Subscriptions, process: i64) -> Self {
        Self {
            database,
            subscriptions,
            process,
            registered: HashSet::new(),
            renewed: None,
            interrupted: HashSet::new(),
            delivered: Vec::new(),
        }
    }

    pub async fn run(mut self, mut requests: mpsc::UnboundedReceiver<NewSubscription>) {
        let (listening, mut notifications) = watch::channel(false);
        let listening = Arc::new(listening);
        let mut listener = JoinSet::new();
        let mut next_listen = Instant::now();
        let mut waiting = Vec::new();
        let mut failing = false;
        let mut pause = None;
        loop {
            tokio::select! {
                1.. = requests.recv_many(&mut waiting, 1024) => {}
                () = self.subscriptions.topic_removed() => {}
                () = sleep(pause.unwrap_or_default()), if pause.is_some() => {}
                _ = notifications.changed(), if pause.is_some() => {}
                Some(_) = listener.join_next() => drop(listening.send_replace(false)),
            }
            let wanted = self.subscriptions.topics();
            let result = self.sync_and_poll(&wanted, &mut waiting).await;
            if !failing && let Err(error) = &result {
                tracing::warn!(%error, "cannot receive messages from other processes until the store is back");
            }
            failing = result.is_err();
            pause = if wanted.is_empty() {
                listener.abort_all();
                None
            } else if !failing && !self.delivered.is_empty() {
                Some(Duration::ZERO)
            } else if failing || *notifications.borrow() {
                Some(SLOW_POLL_INTERVAL)
            } else {
                Some(self.database.backend.dialect().poll_interval)
            };
            if pause.is_some() && !failing && listener.is_empty() && next_listen <= Instant::now() {
                let backend = &self.database.backend;
                listener.spawn(backend.listen(self.process, listening.clone()));
                next_listen = Instant::now() + RENEWAL_INTERVAL;
            }
        }
    }

    async fn sync_and_poll(
        &mut self,
        wanted: &HashSet<Topic>,
        waiting: &mut Vec<NewSubscription>,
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
            self.subscriptions.send(&topic, Event::Missed).await;
        }
        if wanted.is_empty() {
            return Ok(());
        }
        self.receive().await
    }

    /// Renews, adds and removes this process's rows, and deletes the messages that it has
    /// delivered, all in one transaction.
    async fn register(&mut self, wanted: &HashSet<Topic>) -> Result<(), StoreError> {
        let fresh = self
            .renewed
            .filter(|then| then.elapsed() < RENEWAL_INTERVAL);
        if fresh.is_some() && self.delivered.is_empty() && *wanted == self.registered {
            return Ok(());
        }
        self.renewed = None;
        let renewed = fresh.unwrap_or_else(Instant::now);
        let process = self.process.into();
        let mut transaction = self.database.writers.transaction().await?;
        if fresh.is_none() {
            let sql = "UPDATE toolrack_subscriptions SET expires_at = {now} + $2
                       WHERE process = $1 AND expires_at > {now} RETURNING topic";
            let arguments = [process, SUBSCRIPTION_TTL.into()];
            let rows = transaction.run(sql, &arguments).await?;
            let alive: HashSet<_> = rows
                .iter()
                .map(|it| it.bytes(0))
                .collect::<Result<_, _>>()?;
            self.interrupted.extend(&self.registered - &alive);
            self.registered = alive;
        }
        for topic in wanted - &self.registered {
            let sql = "INSERT INTO toolrack_subscriptions VALUES ($1, $2, {now} + $3)
                       ON CONFLICT (topic, process) DO UPDATE SET expires_at = excluded.expires_at";
            let arguments = [Bytes(&topic), process, SUBSCRIPTION_TTL.into()];
            transaction.run(sql, &arguments).await?;
        }
        for topic in &self.registered - wanted {
            let sql = "DELETE FROM toolrack_subscriptions WHERE topic = $1 AND process = $2";
            transaction.run(sql, &[Bytes(&topic), process]).await?;
        }
        if !self.delivered.is_empty() {
            let ids = serde_json::json!(self.delivered).to_string();
            let sql = "DELETE FROM toolrack_messages WHERE process = $1 AND id {in JSON list $2}";
            transaction.run(sql, &[process, Text(&ids)]).await?;
        }
        transaction.finish(Ok(())).await?;
        self.registered.clone_from(wanted);
        self.renewed = Some(renewed);
        self.delivered.clear();
        Ok(())
    }

    async fn receive(&mut self) -> Result<(), StoreError> {
        let sql = format!(
            "SELECT id, topic, body FROM toolrack_messages WHERE process = $1
             ORDER BY id LIMIT {MAX_BATCH}"
        );
        let rows = self
            .database
            .readers
            .run(&sql, &[self.process.into()])
            .await;
        for row in rows.inspect_err(|_| self.renewed = None)? {
            let id = row.integer(0)?;
            let topic = row.bytes(1)?;
            let body = row.bytes(2)?;
            self.delivered.push(id);
            self.subscriptions
                .send(&topic, Event::Message(body.into()))
                .await;
        }
        Ok(())
    }
}
