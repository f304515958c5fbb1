//! Delivers messages to the subscriptions of this process.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, Weak},
};

use futures_util::stream;
use tokio::sync::{
    Notify,
    broadcast::{self, error::RecvError},
};

use super::interface::{Event, Subscription};
use crate::{platform::consume_budget, util::lock};

/// How many events a reader may fall behind before it gets [`Event::Missed`].
const MAX_BACKLOG: usize = 256;

/// The subscriptions of this process, by topic.
///
/// This is all that a store within one process needs for `publish` and `subscribe`. A shared store
/// also passes it the messages of other processes. Clones have the same subscriptions, and each
/// [`Subscription`] ends when the last clone is dropped.
#[derive(Clone, Default)]
pub struct Subscriptions(Arc<Shared>);

#[derive(Default)]
struct Shared {
    topics: Mutex<HashMap<Vec<u8>, Channel>>,
    topic_removed: Notify,
}

struct Channel {
    sender: broadcast::Sender<Event>,
    subscribers: usize,
}

impl Subscriptions {
    /// Subscribes to `topic`, until the subscription is dropped.
    pub fn subscribe(&self, topic: &[u8]) -> Subscription {
        let mut topics = lock(&self.0.topics);
        let channel = topics.entry(topic.to_vec()).or_insert_with(|| Channel {
            sender: broadcast::Sender::new(MAX_BACKLOG),
            subscribers: 0,
        });
        channel.subscribers += 1;
        let subscriber = Subscriber {
            receiver: channel.sender.subscribe(),
            shared: Arc::downgrade(&self.0),
            topic: topic.to_vec(),
        };
        Box::pin(stream::unfold(subscriber, |mut subscriber| async move {
            match subscriber.receiver.recv().await {
                Ok(event) => Some((event, subscriber)),
                Err(RecvError::Lagged(_)) => Some((Event::Missed, subscriber)),
                Err(RecvError::Closed) => None,
            }
        }))
    }

    /// Sends `event` to every subscription to `topic`, and says whether there was any.
    pub async fn send(&self, topic: &[u8], event: Event) -> bool {
        // Yields now and then, so that readers can keep up with a burst.
        consume_budget().await;
        let topics = lock(&self.0.topics);
        let channel = topics.get(topic);
        channel.is_some_and(|channel| channel.sender.send(event).is_ok())
    }

    /// The topics that have a subscription now.
    pub fn topics(&self) -> HashSet<Vec<u8>> {
        lock(&self.0.topics).keys().cloned().collect()
    }

    /// Waits until a topic has lost its last subscription, since this last returned. It is meant
    /// for one waiter, which then reads [`topics`](Self::topics) again.
    pub async fn topic_removed(&self) {
        self.0.topic_removed.notified().await;
    }
}

/// The state of one [`Subscription`]. Dropping a topic's last one removes the topic.
struct Subscriber {
    receiver: broadcast::Receiver<Event>,
    shared: Weak<Shared>,
    topic: Vec<u8>,
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        let Some(shared) = self.shared.upgrade() else {
            return;
        };
        let mut topics = lock(&shared.topics);
        if let Some(channel) = topics.get_mut(&self.topic) {
            channel.subscribers -= 1;
            if channel.subscribers == 0 {
                topics.remove(&self.topic);
                shared.topic_removed.notify_one();
            }
        }
    }
}
