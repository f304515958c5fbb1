//! The messages of a request that cannot be answered at once: notifications and questions, and then
//! the reply.

use std::{
    future::poll_fn,
    mem::replace,
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures_util::future::BoxFuture;

use super::pending::PendingGuard;
use crate::{
    call::Outbox,
    platform::{Handle, Instant, JoinHandle},
    util::with_deadline,
    wire::Reply,
};

/// What a transport must send back for a client's message.
pub enum Handled {
    /// Nothing: it was a notification or a response.
    Accepted,
    Ready(Reply),
    /// Nothing runs until it is polled.
    Pending(ReplyStream),
}

pub enum Frame {
    /// A notification, or a question to a 2025 client.
    Message(Vec<u8>),
    /// The request has been quiet for long, and its client has not asked for progress, so the transport
    /// should keep the connection open in its own way.
    KeepAlive,
    /// The last frame.
    Reply(Reply),
    /// The last frame, instead of a reply.
    Cancelled,
}

/// The frames of one request.
///
/// The request's work first runs inside `next`, so a short call needs no task. Once it says
/// something before its reply, it moves to a task of its own, since the reader may then stall, and
/// that must not stall the call or its timeout.
pub struct ReplyStream {
    work: ReplyWork,
    outbox: Arc<Outbox>,
    keep_alive: Duration,
    /// Whether it goes on when it is dropped. On 2026-07-28, a hang-up cancels.
    outlives_its_client: bool,
}

/// The work of a request. It gives `None` if the request ends without a reply.
pub(super) type ReplyFuture = BoxFuture<'static, Option<Reply>>;

/// Lets a cancellation find the request, for as long as its work goes on.
type CancelRegistration = Option<Box<PendingGuard>>;

enum ReplyWork {
    Inline(ReplyFuture, CancelRegistration),
    Spawned(JoinHandle<Option<Reply>>),
    Ended(Option<Reply>),
}

impl ReplyStream {
    pub(super) fn new(
        work: ReplyFuture,
        registration: CancelRegistration,
        outbox: Arc<Outbox>,
        keep_alive: Duration,
        outlives_its_client: bool,
    ) -> Self {
        Self {
            work: ReplyWork::Inline(work, registration),
            outbox,
            keep_alive,
            outlives_its_client,
        }
    }

    pub async fn next(&mut self) -> Frame {
        let frame = poll_fn(|cx| self.poll_frame(cx)).await;
        self.spawn();
        frame
    }

    /// As `next`, but gives a keep-alive when nothing has been said for a while.
    pub async fn next_or_keep_alive(&mut self) -> Frame {
        let interval = self.keep_alive;
        let frame = with_deadline(|| Instant::now() + interval, pin!(self.next())).await;
        self.spawn();
        frame.unwrap_or_else(|| {
            self.outbox
                .keep_alive()
                .map_or(Frame::KeepAlive, Frame::Message)
        })
    }

    /// Waits for the reply, and drops the messages before it.
    pub(super) async fn finish(mut self) -> Option<Reply> {
        loop {
            match self.next().await {
                Frame::Reply(reply) => return Some(reply),
                Frame::Cancelled => return None,
                Frame::Message(_) | Frame::KeepAlive => {}
            }
        }
    }

    /// Cancels the request, even in a revision where a hang-up would not.
    pub fn abandon(mut self) {
        self.outlives_its_client = false;
    }

    fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<Frame> {
        let polled = match &mut self.work {
            ReplyWork::Inline(..) if self.outbox.is_cancelled() => Poll::Ready(None),
            ReplyWork::Inline(work, _) => work.as_mut().poll(cx),
            ReplyWork::Spawned(task) => Pin::new(task).poll(cx).map(Result::unwrap_or_default),
            ReplyWork::Ended(_) => Poll::Pending,
        };
        if let Poll::Ready(end) = polled {
            self.work = ReplyWork::Ended(end);
        }
        let is_running = !matches!(self.work, ReplyWork::Ended(_));
        let next = self.outbox.take(is_running.then(|| cx.waker()));
        // This comes after `take` has stored the waker, so that no cancellation is missed.
        if self.outbox.is_cancelled() {
            return Poll::Ready(Frame::Cancelled);
        }
        Poll::Ready(match (next, &mut self.work) {
            (Some(json), _) => Frame::Message(json),
            (None, ReplyWork::Ended(end)) => end.take().map_or(Frame::Cancelled, Frame::Reply),
            (None, _) => return Poll::Pending,
        })
    }

    fn spawn(&mut self) {
        if matches!(self.work, ReplyWork::Inline(..))
            && let Ok(runtime) = Handle::try_current()
            && let ReplyWork::Inline(work, registration) =
                replace(&mut self.work, ReplyWork::Ended(None))
        {
            let outbox = self.outbox.clone();
            self.work = ReplyWork::Spawned(runtime.spawn(async move {
                let _registration = registration;
                tokio::select! {
                    biased;
                    () = outbox.cancelled() => None,
                    reply = work => reply,
                }
            }));
        }
    }
}

impl Drop for ReplyStream {
    fn drop(&mut self) {
        if self.outlives_its_client {
            self.outbox.lose_reader();
            self.spawn();
        } else if let ReplyWork::Spawned(task) = &self.work {
            task.abort();
        }
    }
}
