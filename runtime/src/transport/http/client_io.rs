//! The stream and the timer that hyper is given for one connection.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures_util::{
    FutureExt,
    future::{BoxFuture, MaybeDone, maybe_done},
};
use hyper::rt::{Sleep, Timer};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    sync::OwnedSemaphorePermit,
    task, time,
};
use tokio_io_timeout::TimeoutStream;

use super::activity::Activity;

/// hyper takes the end of the client's stream as a hang-up, and drops the request's handler. Some
/// clients, such as `nc`, close their side and still read, so a quick reply gets this long to go out.
const HALF_CLOSE_GRACE: Duration = Duration::from_millis(100);
/// How often an expired [`FlushedSleep`] checks whether the client has caught up.
const FLUSH_CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// A client's TCP stream, which times out stalled writes and reports them to its [`Activity`].
pub(super) struct ClientStream {
    tcp: Pin<Box<TimeoutStream<TcpStream>>>,
    activity: Arc<Activity>,
    /// The start of a request's head that has already been read from `tcp`. It is read again first.
    partial_head: Bytes,
    half_close_grace: Option<MaybeDone<BoxFuture<'static, ()>>>,
    /// The stream outlives the connection's task after an upgrade, so it holds the permit.
    _permit: Option<OwnedSemaphorePermit>,
}

impl ClientStream {
    pub fn new(
        tcp: TcpStream,
        write_timeout: Duration,
        activity: Arc<Activity>,
        permit: Option<OwnedSemaphorePermit>,
    ) -> Self {
        // If this fails, so does the first read.
        let _ = tcp.set_nodelay(true);
        let mut tcp = TimeoutStream::new(tcp);
        tcp.set_write_timeout(Some(write_timeout));
        Self {
            tcp: Box::pin(tcp),
            activity,
            partial_head: Bytes::new(),
            half_close_grace: None,
            _permit: permit,
        }
    }

    /// Waits until the client has sent more, or has gone.
    pub async fn readable(&mut self) {
        // The next read reports any error.
        let _ = self.tcp.get_ref().readable().await;
    }

    /// Takes back what hyper has read and not parsed. Empty lines before a request are no part of it.
    pub fn put_back(&mut self, unparsed: &[u8]) {
        let line_ends = unparsed.iter().take_while(|byte| b"\r\n".contains(byte));
        self.partial_head = Bytes::copy_from_slice(&unparsed[line_ends.count()..]);
    }

    pub fn has_partial_head(&self) -> bool {
        !self.partial_head.is_empty()
    }
}

impl AsyncRead for ClientStream {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        let room = buffer.remaining();
        if this.has_partial_head() {
            let length = this.partial_head.len().min(room);
            buffer.put_slice(&this.partial_head.split_to(length));
            return Poll::Ready(Ok(()));
        }
        ready!(this.tcp.as_mut().poll_read(cx, buffer))?;
        let has_ended = room > 0 && buffer.remaining() == room;
        if has_ended && !this.activity.is_idle() {
            let grace = this.half_close_grace.get_or_insert_with(|| {
                maybe_done(wait_for_quick_reply(this.activity.clone()).boxed())
            });
            ready!(Pin::new(grace).poll(cx));
        }
        Poll::Ready(Ok(()))
    }
}

async fn wait_for_quick_reply(activity: Arc<Activity>) {
    time::sleep(HALF_CLOSE_GRACE).await;
    // On a busy machine the time can pass before the handler is polled again, so it gets one more poll.
    task::yield_now().await;
    FlushedSleep::new(time::sleep(Duration::ZERO), &activity).await;
}

impl AsyncWrite for ClientStream {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = self.tcp.as_mut().poll_write_vectored(cx, parts);
        if written.is_pending() {
            self.activity.note_write_blocked();
        }
        written
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// A TCP stream has no buffer of its own to flush.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.activity.note_flushed();
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.tcp.as_mut().poll_shutdown(cx)
    }
}

/// The timer for hyper's header timeout, which makes a [`FlushedSleep`] for each wait.
pub(super) struct FlushedTimer(pub Arc<Activity>);

impl Timer for FlushedTimer {
    fn now(&self) -> Instant {
        time::Instant::now().into_std()
    }

    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Sleep>> {
        self.sleep_until(self.now() + duration)
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn Sleep>> {
        let sleep = time::sleep_until(deadline.into());
        Box::pin(FlushedSleep::new(sleep, &self.0))
    }

    fn reset(&self, sleep: &mut Pin<Box<dyn Sleep>>, deadline: Instant) {
        if let Some(mut own) = sleep.as_mut().downcast_mut_pin::<FlushedSleep>() {
            own.sleep.as_mut().reset(deadline.into());
        }
    }
}

/// A sleep that goes on for as long as the client is behind with reading a reply. hyper gives up the
/// connection when one of these ends, and would lose what it has not sent yet.
struct FlushedSleep {
    sleep: Pin<Box<time::Sleep>>,
    activity: Arc<Activity>,
}

impl FlushedSleep {
    fn new(sleep: time::Sleep, activity: &Arc<Activity>) -> Self {
        Self {
            sleep: Box::pin(sleep),
            activity: activity.clone(),
        }
    }
}

impl Sleep for FlushedSleep {}

impl Future for FlushedSleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            ready!(self.sleep.as_mut().poll(cx));
            if !self.activity.is_write_blocked() {
                return Poll::Ready(());
            }
            let next_check = time::Instant::now() + FLUSH_CHECK_INTERVAL;
            self.sleep.as_mut().reset(next_check);
        }
    }
}
