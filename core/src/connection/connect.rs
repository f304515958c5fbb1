//! A lasting connection to one client: messages in, messages out.
//!
//! Each request that takes time runs on a task of its own, which queues what it has to say. The
//! queue has no bound, so that sending never deadlocks with receiving. Instead, a request queues
//! nothing more until the client has read what is there, and `send` waits while too much is unread.

use std::sync::{Arc, Mutex};

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use tokio::sync::{Semaphore, mpsc, watch};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::{TaskTracker, task_tracker::TaskTrackerToken},
};

use super::{
    driver::Driver,
    reply_stream::{Frame, Handled, ReplyStream},
    session::{Peer, Session},
};
use crate::{
    api::Refusal,
    lifecycle::{Lifecycle, Phase},
    platform::spawn,
    util::lock,
    wire::{Reply, RequestId, RpcError, to_single_line},
};

/// While this many bytes wait for the client, it can send nothing more.
const MAX_UNREAD_BYTES: usize = 256 * 1024;
/// The same for the local user, whose client may write all of its requests before it reads.
const MAX_UNREAD_BYTES_IF_LOCAL: usize = 16 * 1024 * 1024;
/// `send` waits while this many requests have yet to start, so that a client which pipes in
/// thousands is slowed down and not refused.
const MAX_UNSTARTED: usize = 16;

/// One client's connection to every domain of a server, from `Server::connect`. It carries JSON-RPC
/// messages in any revision of MCP, with the limits, middleware and observers of every transport.
///
/// Call [`send`](Self::send) and [`recv`](Self::recv) side by side, since a request may say several
/// things before its reply, and other requests go on meanwhile. Dropping the connection cancels the
/// requests that are still running.
pub struct Connection {
    driver: Arc<Driver>,
    peer: Mutex<Peer>,
    queue: OutgoingSender,
    receiver: tokio::sync::Mutex<OutgoingReceiver>,
    unstarted: Arc<Semaphore>,
    requests: TaskTracker,
    dropped: DropGuard,
}

struct OutgoingReceiver {
    queued: mpsc::UnboundedReceiver<QueuedMessage>,
    /// The message that the transport is writing.
    last: Option<MessageGuard>,
    /// The requests of a client in this process. They run within `recv`, so that they end the
    /// moment that the connection is dropped.
    inline: FuturesUnordered<BoxFuture<'static, ()>>,
}

#[derive(Clone)]
struct OutgoingSender {
    sender: mpsc::UnboundedSender<QueuedMessage>,
    unread_bytes: watch::Sender<usize>,
    lifecycle: Lifecycle,
    /// The local user's unread replies crowd out nobody, so they only slow that user down.
    is_local: bool,
}

type QueuedMessage = (Vec<u8>, MessageGuard);

/// What a message holds until it has been written.
struct MessageGuard {
    _memory: Option<Box<dyn Send + Sync>>,
    _busy: TaskTrackerToken,
}

impl Connection {
    #[doc(hidden)]
    pub fn new(driver: Arc<Driver>, peer: Peer) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        let queue = OutgoingSender {
            sender,
            unread_bytes: watch::Sender::new(0),
            lifecycle: driver.lifecycle.clone(),
            is_local: peer.caller.is_local(),
        };
        let requests = TaskTracker::new();
        requests.close();
        Self {
            driver,
            peer: Mutex::new(peer),
            queue,
            receiver: OutgoingReceiver {
                queued: receiver,
                last: None,
                inline: FuturesUnordered::new(),
            }
            .into(),
            unstarted: Arc::new(Semaphore::new(MAX_UNSTARTED)),
            requests,
            dropped: CancellationToken::new().drop_guard(),
        }
    }

    /// Hands the server one message from the client. It does not wait for the reply, but it does
    /// wait while the client has 256 KiB to read, or the local user 16 MiB. Bytes that are not a
    /// message are answered with an error.
    pub async fn send(&self, message: &[u8]) {
        let limit = if self.queue.is_local {
            MAX_UNREAD_BYTES_IF_LOCAL
        } else {
            MAX_UNREAD_BYTES
        };
        self.queue.wait_until_unread(limit).await;
        let unstarted = self.unstarted.clone().acquire_owned().await;
        let mut stream = match self.receive(message) {
            Handled::Accepted => return,
            Handled::Ready(reply) => return self.queue.push(reply),
            Handled::Pending(stream) => stream,
        };
        let queue = self.queue.clone();
        let is_in_process = lock(&self.peer).is_in_process;
        let dropped = self.dropped.token().clone();
        let busy = self.driver.lifecycle.busy();
        let request = async move {
            let _busy = busy;
            drop(unstarted);
            let forward = queue.forward(&mut stream, !is_in_process);
            dropped.run_until_cancelled(forward).await;
            stream.abandon();
        };
        let request = self.requests.track_future(request).boxed();
        if is_in_process {
            self.receiver.lock().await.inline.push(request);
        } else {
            // Even a short call gets a task: one that blocks must not keep a cancellation from being read.
            spawn(request);
        }
    }

    /// The next message for the client, as JSON without a line break. It is `None` once the server
    /// has shut down and every request has been answered. It is cancel safe.
    ///
    /// A shutdown waits for a message to be written, which this takes to be so at its next call.
    pub async fn recv(&self) -> Option<Vec<u8>> {
        let receiver = &mut *self.receiver.lock().await;
        receiver.last = None;
        let has_ended = async {
            while receiver.inline.next().await.is_some() {}
            self.driver.lifecycle.reached(Phase::Aborting).await;
            self.requests.wait().await;
        };
        let (message, guard) = tokio::select! {
            biased;
            next = receiver.queued.recv() => next?,
            () = has_ended => receiver.queued.try_recv().ok()?,
        };
        // It counts as read from here on, since a transport may wait for `send` before its next `recv`.
        let unread_bytes = &self.queue.unread_bytes;
        unread_bytes.send_modify(|total| *total -= message.len());
        receiver.last = Some(guard);
        Some(message)
    }

    /// The size of the largest message that the server takes (`MCP_MAX_BODY_BYTES`). A transport
    /// should hold no more than this of one.
    pub fn max_message_bytes(&self) -> usize {
        self.driver.pipeline.limits.body_bytes
    }

    /// Answers a message that the transport has not read whole.
    #[doc(hidden)]
    pub fn refuse(&self, id: Option<RequestId<'_>>, error: RpcError) {
        self.queue
            .push(self.driver.refuse(&lock(&self.peer).caller, id, error));
    }

    #[doc(hidden)]
    pub fn session(&self) -> Session {
        lock(&self.peer).session.clone()
    }

    fn receive(&self, message: &[u8]) -> Handled {
        let pipeline = &self.driver.pipeline;
        let endpoint = pipeline.registry.everything();
        let peer = &mut *lock(&self.peer);
        if peer.caller.is_anonymous() && !endpoint.is_public && !peer.is_in_process {
            let error =
                RpcError::refused(Refusal::Unauthenticated, "This server needs credentials.");
            return self.driver.refuse_unparsed(message, peer, error);
        }
        let memory = pipeline.limits.memory(peer.quota);
        self.driver.receive(message, peer, &endpoint, memory)
    }
}

impl OutgoingSender {
    /// Queues all that one request says, up to its reply.
    async fn forward(&self, stream: &mut ReplyStream, keeps_alive: bool) {
        loop {
            let frame = if keeps_alive {
                stream.next_or_keep_alive().await
            } else {
                stream.next().await
            };
            match frame {
                Frame::Message(json) => {
                    self.push(Reply::ok(json));
                    self.wait_until_unread(0).await;
                }
                Frame::KeepAlive => {}
                Frame::Reply(reply) => return self.push(reply),
                Frame::Cancelled => return,
            }
        }
    }

    fn push(&self, reply: Reply) {
        let message = to_single_line(reply.json);
        let guard = MessageGuard {
            _memory: reply.memory.filter(|_| !self.is_local),
            _busy: self.lifecycle.busy(),
        };
        self.unread_bytes
            .send_modify(|total| *total += message.len());
        // If the connection has been dropped, nobody wants the message.
        let _ = self.sender.send((message, guard));
    }

    async fn wait_until_unread(&self, at_most: usize) {
        let mut unread = self.unread_bytes.subscribe();
        // It cannot fail, since the sender is our own.
        let _ = unread.wait_for(|&unread| unread <= at_most).await;
    }
}
