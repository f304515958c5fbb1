//! Subscribing to events in a test.

use serde_json::{Value, json};

use super::client::TestClient;

/// A test's subscription to one event, from [`TestClient::subscribe`]. It polls, so a test never waits,
/// and can be sure that an event has not come.
pub struct TestSubscription {
    client: TestClient,
    /// Those of the next `events/poll`.
    params: Value,
}

impl TestClient {
    /// Subscribes to an event, from now on.
    ///
    /// # Panics
    ///
    /// If the server refuses. To test a refusal, send `events/poll` with [`request`](Self::request).
    pub async fn subscribe(&self, event: &str, arguments: Value) -> TestSubscription {
        let mut subscription = TestSubscription {
            client: self.clone(),
            params: json!({ "name": event, "arguments": arguments }),
        };
        subscription.received().await;
        subscription
    }
}

impl TestSubscription {
    /// The payloads that have come since this was last called, in order.
    ///
    /// # Panics
    ///
    /// If the server refuses, or if an event was lost, as it is when the event's function panics.
    pub async fn received(&mut self) -> Vec<Value> {
        let mut payloads = Vec::new();
        loop {
            let polled = self
                .client
                .request("events/poll", self.params.clone())
                .await;
            let mut page = polled.unwrap_or_else(|error| panic!("events/poll failed: {error}"));
            assert!(
                page["truncated"] == false,
                "events of {} were lost",
                self.params["name"]
            );
            self.params["cursor"] = page["cursor"].take();
            let events = page["events"].as_array_mut().into_iter().flatten();
            payloads.extend(events.map(|event| event["data"].take()));
            if page["hasMore"] == false {
                return payloads;
            }
        }
    }
}
