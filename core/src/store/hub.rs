//! The subscriptions of this process.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};

use futures_util::stream;
use tokio::sync::{
    Notify,
    broadcast::{self, error::RecvError},
};

use super::interface::{Event, Subscription};
use crate::platform::consume_budget;

/// How many events a reader may fall behind.
const BACKLOG: usize = 256;

pub(super) type Topic = Vec<u8>;

#[derive(Default)]
pub(super) struct Hub {
    topics: Mutex<HashMap<Topic, Audience>>,
    /// Told when a topic loses its last subscription.
    pub abandoned: Notify,
}

struct Audience {
    sender: broadcast::Sender<Event>,
    size: usize,
}

impl Hub {
    pub fn subscribe(self: &Arc<Self>, topic: Topic) -> Subscription {
        let mut topics = self.lock();
        let audience = topics.entry(topic.clone()).or_insert_with(|| Audience {
            sender: broadcast::Sender::new(BACKLOG),
            size: 0,
        });
        audience.size += 1;
        let seat = Seat {
            receiver: audience.sender.subscribe(),
            hub: Arc::downgrade(self),
            topic,
        };
        Box::pin(stream::unfold(seat, |mut seat| async move {
            match seat.receiver.recv().await {
                Ok(event) => Some((event, seat)),
                Err(RecvError::Lagged(_)) => Some((Event::Missed, seat)),
                Err(RecvError::Closed) => None,
            }
        }))
    }

    /// Says whether the topic has a subscription.
    pub async fn send(&self, topic: &[u8], event: Event) -> bool {
        // Lets readers keep up with a burst.
        consume_budget().await;
        let topics = self.lock();
        let audience = topics.get(topic);
        audience.is_some_and(|audience| audience.sender.send(event).is_ok())
    }

    #[cfg(any(feature = "postgres", feature = "sqlite"))]
    pub fn topics(&self) -> std::collections::HashSet<Topic> {
        self.lock().keys().cloned().collect()
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Topic, Audience>> {
        self.topics.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One subscription's place in an audience.
struct Seat {
    receiver: broadcast::Receiver<Event>,
    hub: Weak<Hub>,
    topic: Topic,
}

impl Drop for Seat {
    fn drop(&mut self) {
        let Some(hub) = self.hub.upgrade() else {
            return;
        };
        let mut topics = hub.lock();
        if let Some(audience) = topics.get_mut(&self.topic) {
            audience.size -= 1;
            if audience.size == 0 {
                topics.remove(&self.topic);
                hub.abandoned.notify_one();
            }
        }
    }
}
