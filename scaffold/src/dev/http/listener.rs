//! Keeps a client's stream of changes open from one server to the next.
//!
//! The stream is a 2025 session's `GET`, or the reply to `subscriptions/listen`. Neither runs a tool,
//! so each new server is sent the same request again.

use std::{convert::Infallible, sync::Arc};

use axum::{
    body::{Body, Bytes},
    http::Method,
};
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::sync::mpsc;

use super::upstream::{ClientRequest, is_event_stream};
use crate::dev::{
    message::{Message, changes_for_session},
    process::Process,
    supervisor::Supervisor,
};

struct Listener {
    request: ClientRequest,
    server: Arc<Process>,
    supervisor: Supervisor,
    events: mpsc::Sender<Bytes>,
    is_acknowledged: bool,
    /// Whether the present server differs from the one before it.
    has_changed: bool,
}

/// `body` is the stream that `server` has opened for `request`.
pub fn keep_open(
    body: Body,
    request: ClientRequest,
    server: Arc<Process>,
    supervisor: Supervisor,
) -> Body {
    let (events, mut receiver) = mpsc::channel(1);
    let listener = Listener {
        request,
        server,
        supervisor,
        events: events.clone(),
        is_acknowledged: false,
        has_changed: false,
    };
    tokio::spawn(async move {
        tokio::select! {
            () = listener.run(body) => {}
            () = events.closed() => {}
        }
    });
    let events = stream::poll_fn(move |context| receiver.poll_recv(context));
    Body::from_stream(events.map(Ok::<_, Infallible>))
}

impl Listener {
    async fn run(mut self, mut body: Body) {
        loop {
            let is_whole = self.copy(body).await;
            // The server has ended it for a reason of its own, such as a newer stream of the session.
            if is_whole && !self.server.is_stopping() {
                return;
            }
            let Some(next) = self.reopen().await else {
                return;
            };
            body = next;
            if self.request.method == Method::GET {
                self.announce(changes_for_session()).await;
            }
        }
    }

    /// Passes on whole events only, and returns whether the stream ended properly.
    async fn copy(&mut self, body: Body) -> bool {
        let mut chunks = body.into_data_stream();
        let mut unsent = Vec::new();
        while let Some(chunk) = chunks.next().await {
            let Ok(chunk) = chunk else {
                return false;
            };
            unsent.extend(chunk);
            while let Some(end) = unsent.windows(2).position(|pair| pair == b"\n\n") {
                self.pass_on(unsent.drain(..end + 2).collect()).await;
            }
        }
        true
    }

    async fn pass_on(&mut self, event: Vec<u8>) {
        let mut lines = event.split(|&byte| byte == b'\n');
        let data = lines.find_map(|line| line.strip_prefix(b"data:"));
        let message = Message::parse(data.unwrap_or_default());
        if message.acknowledged_id().is_some() && std::mem::replace(&mut self.is_acknowledged, true)
        {
            self.announce(message.changes_for_listener()).await;
        } else if !(message.is_reply() && self.server.is_stopping()) {
            let _ = self.events.send(event.into()).await;
        }
    }

    /// Waits for the next server, and gives its stream. `None` means that it has refused.
    async fn reopen(&mut self) -> Option<Body> {
        let version = self.server.version;
        loop {
            let is_next =
                |it: &Option<_>| it.as_ref().is_some_and(|it| !Arc::ptr_eq(it, &self.server));
            let next = self
                .supervisor
                .server
                .wait_for(is_next)
                .await
                .ok()?
                .clone()?;
            self.has_changed = next.version != version;
            self.server = next;
            if let Ok(response) = self.request.send_to(&self.server).await {
                return is_event_stream(&response).then(|| response.into_body());
            }
        }
    }

    async fn announce(&self, changes: Vec<Value>) {
        for change in changes.iter().filter(|_| self.has_changed) {
            let event = format!("event: message\ndata: {change}\n\n");
            let _ = self.events.send(event.into()).await;
        }
    }
}
