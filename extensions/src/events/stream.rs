//! Sends one subscriber's events, gaps and heartbeats, for as long as they have access.

use std::{convert::Infallible, pin::pin, time::Duration};

use serde_json::{Value, json};
use toolrack_core::{
    extension::{ClientRequest, NotificationSender, ServerHandle},
    platform::{Instant, now, sleep_until},
};

use super::{
    error::EventError,
    follower::Follower,
    format::Cursor,
    log::Batch,
    subscriber::{Subscriber, Verdict},
};

/// A busy stream asks its authenticator this often. An expiry or a revocation counts at once.
const AUTHENTICATION_INTERVAL: Duration = Duration::from_secs(1);

/// An `events/stream` that has begun.
pub(super) struct EventStream<'a> {
    pub server: &'a ServerHandle,
    pub request: &'a ClientRequest,
    pub subscriber: Subscriber,
    pub sender: NotificationSender,
    pub heartbeat: Duration,
    pub cursor: Cursor,
    pub sent_at: Instant,
    pub authenticated_at: Instant,
}

enum StreamEnd {
    /// The client comes back with a fresh token, or when its authenticator is back.
    Reconnect,
    Terminated(EventError),
}

impl EventStream<'_> {
    pub async fn run(&mut self, first: Batch, follower: Follower, is_draft: bool) {
        self.send_active(first.is_truncated).await;
        self.send_entries(&first).await;
        drop(first);
        if let Err(StreamEnd::Terminated(error)) = self.follow(follower).await {
            let error = error.into_rpc(is_draft);
            self.send("terminated", json!({ "error": error })).await;
        }
    }

    async fn follow(&mut self, mut follower: Follower) -> Result<Infallible, StreamEnd> {
        let mut is_failing = false;
        let mut credentials_end = pin!(self.request.caller().expired_or_revoked());
        loop {
            let next = tokio::select! {
                biased;
                next = follower.next() => Some(next),
                () = &mut credentials_end => return Err(self.end_of_credentials()),
                () = sleep_until(self.sent_at + self.heartbeat) => None,
            };
            self.check_access().await?;
            match next {
                Some(Ok(batch)) => {
                    is_failing = false;
                    self.cursor = batch.start;
                    if batch.is_truncated {
                        self.send_active(true).await;
                    }
                    self.send_entries(&batch).await;
                }
                Some(Err(error)) if !is_failing => {
                    is_failing = true;
                    let error = EventError::from(error).into_rpc(false);
                    self.send("error", json!({ "error": error })).await;
                }
                Some(Err(_)) | None => {}
            }
            if self.sent_at.elapsed() >= self.heartbeat {
                self.cursor = follower.advance(self.cursor);
                self.send("heartbeat", json!({ "cursor": self.cursor }))
                    .await;
            }
        }
    }

    async fn check_access(&mut self) -> Result<(), StreamEnd> {
        if self.request.caller().is_expired_or_revoked() {
            return Err(self.end_of_credentials());
        }
        if self.authenticated_at.elapsed() < AUTHENTICATION_INTERVAL {
            return Ok(());
        }
        let caller = self.server.authenticate_again(self.request).await;
        self.authenticated_at = Instant::now();
        let continued = self
            .subscriber
            .continue_as(caller.ok_or(StreamEnd::Reconnect)?);
        continued.map_err(|_| self.end_of_credentials())
    }

    fn end_of_credentials(&self) -> StreamEnd {
        let expiry = self.request.caller().expires_at();
        // Timers and the wall clock may differ a little.
        let soon = now() + Duration::from_secs(1);
        if expiry.is_some_and(|expiry| expiry <= soon) {
            StreamEnd::Reconnect
        } else {
            StreamEnd::Terminated(EventError::access_lost())
        }
    }

    async fn send_entries(&mut self, batch: &Batch) {
        let event = self.subscriber.event.clone();
        for entry in &batch.entries {
            self.cursor = self.cursor.after(entry.position);
            match self.subscriber.judge(entry) {
                Verdict::Deliver => {
                    let occurrence = entry.occurrence(event.name(), Some(self.cursor));
                    self.sender
                        .send("notifications/events/event", occurrence)
                        .await;
                    self.sent_at = Instant::now();
                }
                Verdict::Skip => {}
                Verdict::Lost => self.send_active(true).await,
            }
        }
        self.cursor = batch.end;
    }

    async fn send_active(&mut self, truncated: bool) {
        let heartbeat_ms = self.heartbeat.as_millis();
        let params =
            json!({ "cursor": self.cursor, "truncated": truncated, "heartbeatMs": heartbeat_ms });
        self.send("active", params).await;
    }

    async fn send(&mut self, kind: &str, params: Value) {
        let method = format!("notifications/events/{kind}");
        self.sender.send(&method, params).await;
        self.sent_at = Instant::now();
    }
}
