//! Writes to the client without ever blocking a worker, however slowly it reads.

use std::{
    io::Write,
    sync::{Arc, Mutex, mpsc},
};

use tokio::sync::watch;
use toolrack_core::{
    internal::{Busy, on_one_line},
    platform::spawn_thread,
    util::lock,
};

use super::pipes::{Pipe, room_in};

/// While this many bytes wait for the client, it can send no more requests.
const MOST_UNWRITTEN: usize = 16 * 1024 * 1024;

type Queued = (Vec<u8>, Busy);

pub(super) struct Output {
    pipe: Mutex<Pipe>,
    /// Holding it keeps lines in order.
    sending: Mutex<Sending>,
    unwritten: watch::Sender<usize>,
    is_broken: watch::Sender<bool>,
}

#[derive(Default)]
struct Sending {
    /// What is left of the room that the pipe had when it was last asked.
    room: usize,
    /// To the thread that does the writes that may block.
    queue: Option<mpsc::Sender<Queued>>,
}

impl Output {
    pub fn new(pipe: Pipe) -> Arc<Self> {
        Arc::new(Self {
            pipe: Mutex::new(pipe),
            sending: Mutex::default(),
            unwritten: watch::Sender::new(0),
            is_broken: watch::Sender::new(false),
        })
    }

    /// `busy` is dropped once the message has been written.
    pub fn send(self: &Arc<Self>, message: Vec<u8>, busy: Busy) {
        let mut line = on_one_line(message);
        line.push(b'\n');
        let Sending { room, queue } = &mut *lock(&self.sending);
        if *room < line.len() && *self.unwritten.borrow() == 0 {
            *room = room_in(&lock(&self.pipe));
        }
        // Waking another thread would cost about a seventh of the calls.
        if let Some(left) = room.checked_sub(line.len()) {
            *room = left;
            return self.write(&line);
        }
        *room = 0;
        self.unwritten.send_modify(|bytes| *bytes += line.len());
        let _ = queue
            .get_or_insert_with(|| self.start_writer())
            .send((line, busy));
    }

    fn start_writer(self: &Arc<Self>) -> mpsc::Sender<Queued> {
        let (queue, lines) = mpsc::channel::<Queued>();
        let output = self.clone();
        spawn_thread("toolrack-stdout", move || {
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
