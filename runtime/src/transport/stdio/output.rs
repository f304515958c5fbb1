//! Writes to the client without ever blocking a worker, however slowly it reads.

use std::{
    io::Write,
    sync::{Arc, Mutex, mpsc},
    thread,
};

use filedescriptor::FileDescriptor;
use tokio::sync::watch;

use crate::{connection::Busy, platform::lock, wire::on_one_line};

/// While this many bytes wait for the client, it can send no more requests.
const MOST_UNWRITTEN: usize = 16 * 1024 * 1024;

type Queued = (Vec<u8>, Busy);

pub(super) struct Output {
    pipe: Mutex<FileDescriptor>,
    /// To the thread that does the writes that may block. Holding the lock keeps lines in order.
    queue: Mutex<Option<mpsc::Sender<Queued>>>,
    unwritten: watch::Sender<usize>,
    is_broken: watch::Sender<bool>,
}

impl Output {
    pub fn new(pipe: FileDescriptor) -> Arc<Self> {
        Arc::new(Self {
            pipe: Mutex::new(pipe),
            queue: Mutex::default(),
            unwritten: watch::Sender::new(0),
            is_broken: watch::Sender::new(false),
        })
    }

    /// `busy` is dropped once the message has been written.
    pub fn send(self: &Arc<Self>, message: Vec<u8>, busy: Busy) {
        let mut line = on_one_line(message);
        line.push(b'\n');
        let mut queue = lock(&self.queue);
        // Waking another thread would cost about a seventh of the calls.
        if *self.unwritten.borrow() == 0 && has_room(&lock(&self.pipe), line.len()) {
            return self.write(&line);
        }
        self.unwritten.send_modify(|bytes| *bytes += line.len());
        let _ = queue
            .get_or_insert_with(|| self.start_writer())
            .send((line, busy));
    }

    fn start_writer(self: &Arc<Self>) -> mpsc::Sender<Queued> {
        let (queue, lines) = mpsc::channel::<Queued>();
        let output = self.clone();
        thread::spawn(move || {
            for (line, _busy) in lines {
                output.write(&line);
                output.unwritten.send_modify(|bytes| *bytes -= line.len());
            }
        });
        queue
    }

    fn write(&self, line: &[u8]) {
        if lock(&self.pipe).write_all(line).is_err() {
            self.is_broken.send_replace(true);
        }
    }

    pub fn is_overflowing(&self) -> bool {
        *self.unwritten.borrow() > MOST_UNWRITTEN
    }

    pub async fn caught_up(&self) {
        let _ = self
            .unwritten
            .subscribe()
            .wait_for(|&bytes| bytes == 0)
            .await;
    }

    pub async fn broken(&self) {
        let _ = self.is_broken.subscribe().wait_for(|&is| is).await;
    }
}

/// A pipe that polls as writable takes `PIPE_BUF` bytes without blocking.
#[cfg(unix)]
fn has_room(pipe: &FileDescriptor, length: usize) -> bool {
    use std::{os::fd::AsRawFd, time::Duration};

    use filedescriptor::{POLLOUT, poll, pollfd};
    const PIPE_BUF: usize = if cfg!(target_os = "linux") { 4096 } else { 512 };
    let mut wanted = [pollfd {
        fd: pipe.as_raw_fd(),
        events: POLLOUT,
        revents: 0,
    }];
    length <= PIPE_BUF && poll(&mut wanted, Some(Duration::ZERO)).is_ok_and(|ready| ready == 1)
}

#[cfg(not(unix))]
fn has_room(_: &FileDescriptor, _: usize) -> bool {
    false
}
