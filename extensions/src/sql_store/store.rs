//! Puts the parts together as a [`Store`].

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
    time::timeout,
};
use toolrack_core::store::{
    Event, Key, Leases, Log, LogLimits, LogPage, LogQuery, Put, Record, Renewal, Store,
    StoreFuture, Subscription, Subscriptions, Topic, Version, Write,
};

use super::{
    backend::Backend,
    database::Database,
    log::SqlLog,
    mailbox::{self, Mailbox, NewSubscription},
    pool::STORE_TIMEOUT,
    records::{Records, digest, random_id},
};

pub(super) struct SqlStore {
    records: Records,
    log: SqlLog,
    subscriptions: Subscriptions,
    /// Identifies this store among those that share the database.
    process: i64,
    background: OnceLock<Background>,
}

/// The mailbox and the sweep, which start at the first use and end with the store.
struct Background {
    subscribed: mpsc::UnboundedSender<NewSubscription>,
    _tasks: JoinSet<()>,
}

impl SqlStore {
    pub fn open(
        backend: impl Backend,
        server: &str,
        former_server: Option<&str>,
    ) -> Arc<dyn Store> {
        let database = Arc::new(Database::new(Arc::new(backend)));
        Arc::new(Self {
            log: SqlLog::new(&database, server),
            records: Records::new(database, server, former_server),
            subscriptions: Subscriptions::default(),
            process: random_id(),
            background: OnceLock::new(),
        })
    }

    fn background(&self) -> &Background {
        self.background.get_or_init(|| {
            let database = &self.records.database;
            let (subscribed, requests) = mpsc::unbounded_channel();
            let mailbox = Mailbox::new(database.clone(), self.subscriptions.clone(), self.process);
            let mut tasks = JoinSet::new();
            tasks.spawn(mailbox.run(requests));
            tasks.spawn(self.records.sweeper.clone().run());
            Background {
                subscribed,
                _tasks: tasks,
            }
        })
    }

    /// The records, after starting the background tasks if this is the first use.
    fn records(&self) -> &Records {
        self.background();
        &self.records
    }
}

impl Store for SqlStore {
    fn is_shared(&self) -> bool {
        true
    }

    fn get<'a>(&'a self, key: &'a Key) -> StoreFuture<'a, Option<Record>> {
        Box::pin(self.records().get(key))
    }

    fn attachments<'a>(
        &'a self,
        key: &'a Key,
        version: Version,
    ) -> StoreFuture<'a, Option<Vec<Vec<u8>>>> {
        Box::pin(self.records().attachments(key, version))
    }

    fn put<'a>(
        &'a self,
        key: &'a Key,
        expected: Option<Version>,
        write: Write,
    ) -> StoreFuture<'a, Put> {
        self.records().sweeper.written.notify_one();
        Box::pin(self.records.put(key, expected, write))
    }

    fn delete<'a>(&'a self, key: &'a Key, expected: Version) -> StoreFuture<'a, bool> {
        Box::pin(self.records().delete(key, expected))
    }

    fn renew<'a>(
        &'a self,
        leases: &'a [Renewal],
        duration: Duration,
    ) -> StoreFuture<'a, Vec<Option<Version>>> {
        Box::pin(self.records().renew(leases, duration))
    }

    fn leases(&self, kind: &'static str) -> StoreFuture<'_, Leases> {
        Box::pin(self.records().leases(kind))
    }

    fn publish<'a>(&'a self, topic: &'a str, message: &'a [u8]) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let Records {
                database, server, ..
            } = &self.records;
            let topic = digest(&[server, topic]);
            let event = Event::Message(message.into());
            let is_heard_here = self.subscriptions.send(&topic, event).await;
            self.records().sweeper.written.notify_one();
            Ok(mailbox::publish(database, self.process, &topic, message).await? || is_heard_here)
        })
    }

    fn subscribe<'a>(&'a self, topic: &'a str) -> BoxFuture<'a, Subscription> {
        Box::pin(async move {
            let topic = digest(&[&self.records.server, topic]);
            let subscription = self.subscriptions.subscribe(&topic);
            let (on_registered, registered) = oneshot::channel();
            let _ = self
                .background()
                .subscribed
                .send((topic.to_vec(), on_registered));
            // If it is not registered in time, the mailbox sends `Missed` once it is.
            let _ = timeout(STORE_TIMEOUT, registered).await;
            subscription
        })
    }

    fn log(&self) -> Option<&dyn Log> {
        Some(self)
    }
}

impl Log for SqlStore {
    fn append(&self, topic: Topic, body: Arc<[u8]>, limits: LogLimits) -> StoreFuture<'_, u64> {
        self.records().sweeper.written.notify_one();
        Box::pin(async move { self.log.append(topic, &body, limits).await })
    }

    fn read<'a>(&'a self, query: &'a LogQuery) -> StoreFuture<'a, LogPage> {
        self.background();
        Box::pin(self.log.read(query))
    }
}
