//! The socket, between hyper and the system. A request is read in one turn of its task, handled in
//! the next and answered in a third, for the reason that [`reply_order`](super::reply_order) gives.
//! Only the second needs hyper.

use std::{
    io::{self, ErrorKind, IoSlice},
    ops::Range,
    pin::Pin,
    sync::Mutex,
    task::{Context, Poll, ready},
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
};
use tokio_io_timeout::TimeoutStream;
use toolrack_core::util::lock;

use super::{reply_order::LARGEST_HELD_REPLY, requests::Requests};

/// How much is read ahead.
const USUAL_MESSAGE: usize = 2048;

pub(super) struct Socket<'a> {
    pub requests: Requests,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    stream: Pin<&'a mut TimeoutStream<TcpStream>>,
    read_ahead: [u8; USUAL_MESSAGE],
    /// The part of it that hyper has yet to take.
    unread: Range<usize>,
    unsent: Vec<u8>,
    /// Whether the client is behind with `unsent`.
    is_stalled: bool,
    /// What hyper was left waiting for, when it last ran.
    waits: Waits,
}

#[derive(Default)]
struct Waits {
    for_request: bool,
    for_body: bool,
    to_write: bool,
}

/// What a turn comes to, once the socket has had its part.
pub(super) enum Turn {
    Hypers,
    /// Some of a request has come, or only blank lines.
    Read {
        is_blank: bool,
    },
    /// The client owes us a request.
    Silent,
    /// The client has yet to take our last reply.
    Stalled,
}

/// What a connection waits for, at the end of a turn.
pub(super) enum Activity {
    /// A request. Every reply has been handed to the system.
    Idle,
    /// Its client, to send a body or to take a reply.
    Stalled,
    /// A handler.
    Busy,
}

impl<'a> Socket<'a> {
    pub fn new(stream: Pin<&'a mut TimeoutStream<TcpStream>>) -> Self {
        Self {
            requests: Requests::default(),
            state: Mutex::new(State {
                stream,
                read_ahead: [0; _],
                unread: 0..0,
                unsent: Vec::new(),
                is_stalled: false,
                waits: Waits::default(),
            }),
        }
    }

    /// Sends what the last turn held back, and reads if hyper waits for nothing else.
    pub fn begin_turn(&self, cx: &mut Context<'_>) -> io::Result<Turn> {
        let state = &mut *lock(&self.state);
        state.is_stalled = state.poll_send(cx)?.is_pending();
        if !state.waits.only_for_request() {
            state.waits = Waits::default();
            return Ok(Turn::Hypers);
        }
        if state.is_stalled {
            return Ok(Turn::Stalled);
        }
        let mut room = ReadBuf::new(&mut state.read_ahead);
        let stream = state.stream.as_mut().get_pin_mut();
        match (stream.poll_read(cx, &mut room)?, room.filled()) {
            (Poll::Pending, _) => Ok(Turn::Silent),
            (_, []) => Err(ErrorKind::UnexpectedEof.into()),
            (_, bytes) => {
                state.unread = 0..bytes.len();
                state.waits = Waits::default();
                let is_blank = bytes.trim_ascii_start().is_empty();
                Ok(Turn::Read { is_blank })
            }
        }
    }

    /// Whether hyper has left something to do that no event will announce.
    pub fn needs_turn(&self) -> bool {
        let state = lock(&self.state);
        !state.is_stalled && (!state.unsent.is_empty() || state.waits.only_for_request())
    }

    pub fn activity(&self) -> Activity {
        let state = lock(&self.state);
        let is_writing = !state.unsent.is_empty() || state.waits.to_write;
        match (is_writing, self.requests.is_replying()) {
            (false, false) => Activity::Idle,
            (false, true) if !state.waits.for_body => Activity::Busy,
            _ => Activity::Stalled,
        }
    }

    pub fn give_hyper_the_next_turn(&self) {
        lock(&self.state).waits = Waits::default();
    }
}

impl Waits {
    fn only_for_request(&self) -> bool {
        self.for_request && !self.to_write
    }
}

impl State<'_> {
    fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let length = self.unsent.len();
        while !self.unsent.is_empty() {
            match ready!(self.stream.as_mut().poll_write(cx, &self.unsent))? {
                0 => return Poll::Ready(Err(ErrorKind::WriteZero.into())),
                sent => drop(self.unsent.drain(..sent)),
            }
        }
        self.is_stalled = false;
        // Freeing many connections' buffers together has glibc shrink its heap, only to grow it again.
        // So a large one stays until the replies are small.
        if (1..USUAL_MESSAGE).contains(&length) && self.unsent.capacity() > 2 * USUAL_MESSAGE {
            self.unsent = Vec::new();
        }
        Poll::Ready(Ok(()))
    }

    /// Writes for hyper, after what is held back.
    fn poll_after_sending<T>(
        &mut self,
        cx: &mut Context<'_>,
        write: impl FnOnce(Pin<&mut TimeoutStream<TcpStream>>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        self.waits.to_write = true;
        ready!(self.poll_send(cx))?;
        let written = ready!(write(self.stream.as_mut(), cx));
        self.waits.to_write = false;
        Poll::Ready(written)
    }

    /// hyper could watch for this during a call itself, but allocates a new buffer for each request
    /// to do so. Replies that are ready still go out first.
    fn has_hung_up(&self, cx: &mut Context<'_>) -> bool {
        let mut peek = || (self.stream.get_ref()).poll_peek(cx, &mut ReadBuf::new(&mut [0]));
        !(self.waits.for_request || self.waits.for_body)
            && self.unsent.is_empty()
            && self.unread.is_empty()
            && matches!(peek(), Poll::Ready(Ok(0) | Err(_)))
    }
}

impl AsyncRead for &Socket<'_> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let state = &mut *lock(&self.state);
        if !state.unread.is_empty() {
            let length = state.unread.len().min(buffer.remaining());
            buffer.put_slice(&state.read_ahead[state.unread.start..][..length]);
            state.unread.start += length;
            return Poll::Ready(Ok(()));
        }
        if !self.requests.is_one_open() {
            state.waits.for_request = true;
            return Poll::Pending;
        }
        let read = state.stream.as_mut().get_pin_mut().poll_read(cx, buffer);
        state.waits.for_body = read.is_pending();
        read
    }
}

impl AsyncWrite for &Socket<'_> {
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let state = &mut *lock(&self.state);
        let length = parts.iter().map(|part| part.len()).sum();
        if state.unsent.len() + length > LARGEST_HELD_REPLY {
            return state.poll_after_sending(cx, |to, cx| to.poll_write_vectored(cx, parts));
        }
        state.unsent.reserve(length);
        for part in parts {
            state.unsent.extend_from_slice(part);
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

    /// hyper flushes whenever it runs. The bytes go out in the next turn.
    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(match lock(&self.state).has_hung_up(cx) {
            true => Err(ErrorKind::ConnectionAborted.into()),
            false => Ok(()),
        })
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        lock(&self.state).poll_after_sending(cx, |stream, cx| stream.poll_shutdown(cx))
    }
}
