//! Writes the log to stderr from a thread of its own, so that a pipe which nobody reads stalls no call.
//!
//! Lines are appended to a buffer, which the thread takes and writes in one piece. When the buffer is
//! full, further lines are dropped and counted. Before [`start`] and after [`finish`], lines go
//! straight to stderr.
//!
//! tracing-appender is not used: it limits the number of lines and not their size, it prints to stdout
//! if its queue is full at exit, and it makes a server's clean build about 7% longer.

use std::{
    io::{Write, stderr},
    mem,
    sync::{Condvar, Mutex, PoisonError},
    thread,
    time::Duration,
};

use toolrack_core::{platform::try_spawn_thread, util::lock};

/// About 30,000 lines.
const MAX_QUEUED_BYTES: usize = 4 * 1024 * 1024;
/// The pause after each write. Without it, every call of a busy server would wake the thread.
const WRITE_INTERVAL: Duration = Duration::from_millis(20);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// `None` while lines go straight to stderr.
static QUEUE: Mutex<Option<Queue>> = Mutex::new(None);
/// Notified when the queue gets its first line, and when a write has ended.
static CHANGED: Condvar = Condvar::new();

#[derive(Default)]
struct Queue {
    lines: String,
    dropped: u64,
    is_writing: bool,
}

/// Starts to queue lines, unless the system refuses the thread.
pub(super) fn start() {
    if try_spawn_thread("toolrack-log", write_queued_lines).is_some() {
        *lock(&QUEUE) = Some(Queue::default());
    }
}

pub(super) fn write(line: &str) {
    if let Some(queue) = &mut *lock(&QUEUE) {
        if queue.lines.is_empty() {
            CHANGED.notify_all();
        }
        if queue.lines.len() < MAX_QUEUED_BYTES {
            queue.lines.push_str(line);
        } else {
            queue.dropped += 1;
        }
        return;
    }
    write_to_stderr(line);
}

/// Waits for the queued lines to be written. If stderr is stalled, it gives up and goes on queueing.
pub(super) fn finish() {
    let is_busy = |queue: &mut Option<Queue>| {
        queue
            .as_ref()
            .is_some_and(|queue| queue.is_writing || !queue.lines.is_empty())
    };
    let waited = CHANGED.wait_timeout_while(lock(&QUEUE), FLUSH_TIMEOUT, is_busy);
    let (mut queue, wait) = waited.unwrap_or_else(PoisonError::into_inner);
    if !wait.timed_out() {
        *queue = None;
    }
}

fn write_queued_lines() {
    loop {
        let is_empty =
            |queue: &mut Option<Queue>| queue.as_ref().is_none_or(|it| it.lines.is_empty());
        let waited = CHANGED.wait_while(lock(&QUEUE), is_empty);
        let mut guard = waited.unwrap_or_else(PoisonError::into_inner);
        let queue = guard.as_mut().expect("it has lines");
        let lines = mem::take(&mut queue.lines);
        let dropped = mem::take(&mut queue.dropped);
        queue.is_writing = true;
        drop(guard);

        if dropped > 0 {
            tracing::error!(target: "toolrack", dropped, "log lines were dropped, because stderr was not read fast enough");
        }
        write_to_stderr(&lines);
        if let Some(queue) = &mut *lock(&QUEUE) {
            queue.is_writing = false;
        }
        CHANGED.notify_all();
        thread::sleep(WRITE_INTERVAL);
    }
}

fn write_to_stderr(text: &str) {
    // There is nowhere to report a failure.
    let _ = stderr().write_all(text.as_bytes());
}
