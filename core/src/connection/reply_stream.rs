//! A request that takes time, as the messages that it sends.

use std::{
    future::poll_fn,
    mem::replace,
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures_util::future::BoxFuture;

use super::pending::Registration;
use crate::{
    call::{Outbox, OutboxItem},
    platform::{Handle, Instant, JoinHandle},
    util::with_deadline,
    wire::Reply,
};

/// What a transport is to do about a client's message.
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
    /// A keep-alive is due, and MCP has none for this request.
    KeepAlive,
    /// The last frame.
    Reply(Reply),
    /// The last frame, instead of a reply.
    Cancelled,
}

/// A short call runs on whoever polls it. One that says something before its reply gets a task,
/// since its reader may then stall, and that must not stall the call or its timeout.
pub struct ReplyStream {
    work: Work,
    outbox: Arc<Outbox>,
    keep_alive: Duration,
    /// Whether it goes on when it is dropped. On 2026-07-28, a hang-up cancels.
    outlives_its_client: bool,
}

/// It gives `None` if it ends with no reply.
pub(super) type ReplyFuture = BoxFuture<'static, Option<Reply>>;

/// Lets a cancellation find the request, for as long as its work goes on.
type CancelRegistration = Option<Box<Registration>>;

enum Work {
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
            work: Work::Inline(work, registration),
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

    /// For a client that gives up on silence.
    pub async fn next_or_keep_alive(&mut self) -> Frame {
        let patience = self.keep_alive;
        let frame = with_deadline(|| Instant::now() + patience, pin!(self.next())).await;
        self.spawn();
        frame.unwrap_or_else(|| {
            self.outbox
                .keep_alive()
                .map_or(Frame::KeepAlive, Frame::Message)
        })
    }

    /// For a client that takes nothing but the reply.
    pub(super) async fn finish(mut self) -> Option<Reply> {
        loop {
            match self.next().await {
                Frame::Reply(reply) => return Some(reply),
                Frame::Cancelled => return None,
                Frame::Message(_) | Frame::KeepAlive => {}
            }
        }
    }

    /// Cancels it, whatever its revision says of a hang-up.
    pub fn abandon(mut self) {
        self.outlives_its_client = false;
    }

    fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<Frame> {
        let polled = match &mut self.work {
            Work::Inline(..) if self.outbox.is_cancelled() => Poll::Ready(None),
            Work::Inline(work, _) => work.as_mut().poll(cx),
            Work::Spawned(task) => Pin::new(task).poll(cx).map(Result::unwrap_or_default),
            Work::Ended(_) => Poll::Pending,
        };
        if let Poll::Ready(end) = polled {
            self.work = Work::Ended(end);
        }
        let is_running = !matches!(self.work, Work::Ended(_));
        Poll::Ready(
            match (
                self.outbox.take(is_running.then(|| cx.waker())),
                &mut self.work,
            ) {
                (OutboxItem::Cancelled, _) => Frame::Cancelled,
                (OutboxItem::Message(json), _) => Frame::Message(json),
                (OutboxItem::Nothing, Work::Ended(end)) => {
                    end.take().map_or(Frame::Cancelled, Frame::Reply)
                }
                (OutboxItem::Nothing, _) => return Poll::Pending,
            },
        )
    }

    fn spawn(&mut self) {
        if matches!(self.work, Work::Inline(..))
            && let Ok(runtime) = Handle::try_current()
            && let Work::Inline(work, registration) = replace(&mut self.work, Work::Ended(None))
        {
            let outbox = self.outbox.clone();
            self.work = Work::Spawned(runtime.spawn(async move {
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
        } else if let Work::Spawned(task) = &self.work {
            task.abort();
        }
    }
}
