//! The socket as hyper sees it. It lets other connections run after it has read a request, and again
//! before it sends a reply, for the reason that [`reply_order`](super::reply_order) gives.

use std::{
    io::{self, ErrorKind, IoSlice},
    mem::{MaybeUninit, replace},
    pin::Pin,
    task::{Context, Poll, ready},
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
};
use tokio_io_timeout::TimeoutStream;

use super::reply_order::{LARGEST_HELD_REPLY, let_others_run};

/// How much is read ahead, and what a connection keeps between replies.
const USUAL_MESSAGE: usize = 2048;

pub(super) struct Socket<'a> {
    stream: Pin<&'a mut TimeoutStream<TcpStream>>,
    read: Vec<u8>,
    /// Whether hyper is waiting for bytes, and so will notice a hang-up itself.
    is_reading: bool,
    unsent: Vec<u8>,
    has_waited_to_send: bool,
}

impl<'a> Socket<'a> {
    pub fn new(stream: Pin<&'a mut TimeoutStream<TcpStream>>) -> Self {
        Self {
            stream,
            read: Vec::new(),
            is_reading: false,
            unsent: Vec::new(),
            has_waited_to_send: false,
        }
    }

    /// Waits until there is something to read. `false` if the client has hung up.
    pub fn poll_has_more(&self, cx: &mut Context<'_>) -> Poll<bool> {
        if !self.read.is_empty() {
            return Poll::Ready(true);
        }
        let peeked = (self.stream.get_ref()).poll_peek(cx, &mut ReadBuf::new(&mut [0]));
        peeked.map(|peeked| matches!(peeked, Ok(1)))
    }

    /// Asked at each flush, and so whenever hyper is polled. It could watch for this during a call
    /// itself, but allocates a new buffer for each request to do so.
    fn has_hung_up(&self, cx: &mut Context<'_>) -> bool {
        !self.is_reading && self.poll_has_more(cx) == Poll::Ready(false)
    }

    fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.unsent.is_empty() {
            match ready!(self.stream.as_mut().poll_write(cx, &self.unsent))? {
                0 => return Poll::Ready(Err(ErrorKind::WriteZero.into())),
                sent => drop(self.unsent.drain(..sent)),
            }
        }
        self.has_waited_to_send = false;
        if self.unsent.capacity() > USUAL_MESSAGE {
            self.unsent = Vec::new();
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Socket<'_> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if !this.read.is_empty() {
            let length = this.read.len().min(buffer.remaining());
            buffer.put_slice(this.read.drain(..length).as_slice());
            return Poll::Ready(Ok(()));
        }
        let has_waited = replace(&mut this.is_reading, true);
        let mut room = [MaybeUninit::uninit(); USUAL_MESSAGE];
        let mut room = ReadBuf::uninit(&mut room);
        let stream = this.stream.as_mut().get_pin_mut();
        // The rest of a long request goes straight to hyper.
        match has_waited {
            true => ready!(stream.poll_read(cx, &mut room))?,
            false => ready!(stream.poll_read(cx, buffer))?,
        }
        this.is_reading = false;
        this.read.extend_from_slice(room.filled());
        match this.read.is_empty() {
            true => Poll::Ready(Ok(())),
            false => let_others_run(cx),
        }
    }
}

impl AsyncWrite for Socket<'_> {
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let length = parts.iter().map(|part| part.len()).sum();
        if self.unsent.len() + length > LARGEST_HELD_REPLY {
            ready!(self.poll_send(cx))?;
            return self.stream.as_mut().poll_write_vectored(cx, parts);
        }
        self.unsent.reserve(length);
        for part in parts {
            self.unsent.extend_from_slice(part);
        }
        Poll::Ready(Ok(length))
    }

    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.unsent.is_empty() {
            return Poll::Ready(match self.has_hung_up(cx) {
                true => Err(ErrorKind::ConnectionAborted.into()),
                false => Ok(()),
            });
        }
        if !replace(&mut self.has_waited_to_send, true) {
            return let_others_run(cx);
        }
        ready!(self.poll_send(cx))?;
        // A stream may now fall silent. Any replies that are ready still go out first.
        if self.has_hung_up(cx) {
            cx.waker().wake_by_ref();
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send(cx))?;
        self.stream.as_mut().poll_shutdown(cx)
    }
}
