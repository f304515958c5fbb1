//! Puts the parts together as a [`Store`].

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures_util::future::BoxFuture;
use tokio::{
    sync::{Notify, mpsc, oneshot},
    task::JoinSet,
    time::timeout,
};

use super::{
    database::{Database, PATIENCE},
    driver::Driver,
    mailbox::{self, Mailbox, Request},
    names::{digest, unique},
    records::Records,
    sweep,
};
use crate::store::{
    hub::Hub,
    interface::{Event, Pending, Store, Subscription},
    record::{Key, Put, Record, Version, Write},
};

pub(in crate::store) struct SqlStore {
    records: Records,
    hub: Arc<Hub>,
    process: i64,
    background: OnceLock<Background>,
}

/// What starts at the first use, and ends with the store.
struct Background {
    subscribed: mpsc::UnboundedSender<Request>,
    written: Arc<Notify>,
    _tasks: JoinSet<()>,
}

impl SqlStore {
    pub fn shared(driver: impl Driver, server: &str) -> Arc<dyn Store> {
        Arc::new(Self {
            records: Records {
                database: Arc::new(Database::new(driver)),
                server: server.to_owned(),
            },
            hub: Arc::default(),
            process: unique(),
            background: OnceLock::new(),
        })
    }

    fn background(&self) -> &Background {
        self.background.get_or_init(|| {
            let database = &self.records.database;
            let (subscribed, requests) = mpsc::unbounded_channel();
            let written = Arc::new(Notify::new());
            let mailbox = Mailbox::new(database.clone(), self.hub.clone(), self.process);
            let mut tasks = JoinSet::new();
            tasks.spawn(mailbox.run(requests));
            tasks.spawn(sweep::keep_sweeping(database.clone(), written.clone()));
            Background {
                subscribed,
                written,
                _tasks: tasks,
            }
        })
    }

    fn records(&self) -> &Records {
        self.background();
        &self.records
    }
}

impl Store for SqlStore {
    fn is_shared(&self) -> bool {
        true
    }

    fn get<'a>(&'a self, key: &'a Key) -> Pending<'a, Option<Record>> {
        Box::pin(self.records().get(key))
    }

    fn put<'a>(
        &'a self,
        key: &'a Key,
        expected: Option<Version>,
        write: Write,
    ) -> Pending<'a, Put> {
        self.background().written.notify_one();
        Box::pin(self.records.put(key, expected, write))
    }

    fn delete<'a>(&'a self, key: &'a Key, expected: Version) -> Pending<'a, bool> {
        Box::pin(self.records().delete(key, expected))
    }

    fn renew<'a>(
        &'a self,
        key: &'a Key,
        holder: Version,
        lease: Duration,
    ) -> Pending<'a, Option<Version>> {
        Box::pin(self.records().renew(key, holder, lease))
    }

    fn claim(&self, kind: &'static str, lease: Duration) -> Pending<'_, Option<(Key, Record)>> {
        Box::pin(self.records().claim(kind, lease))
    }

    fn publish<'a>(&'a self, topic: &'a str, message: &'a [u8]) -> Pending<'a, bool> {
        Box::pin(async move {
            let Records { database, server } = &self.records;
            let topic = digest(&[server, topic]);
            let here = self.hub.send(&topic, Event::Message(message.into())).await;
            self.background().written.notify_one();
            Ok(mailbox::post(database, self.process, &topic, message).await? || here)
        })
    }

    fn subscribe<'a>(&'a self, topic: &'a str) -> BoxFuture<'a, Subscription> {
        Box::pin(async move {
            let topic = digest(&[&self.records.server, topic]);
            let subscription = self.hub.subscribe(topic.clone());
            let (tell, registered) = oneshot::channel();
            // If it is not registered in time, the mailbox sends `Missed` once it is.
            if self.background().subscribed.send((topic, tell)).is_ok() {
                let _ = timeout(PATIENCE, registered).await;
            }
            subscription
        })
    }
}
