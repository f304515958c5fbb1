//! Our stderr. A client may close it or never read it, and neither must stop the proxy.

use std::{
    io::{Write, stderr},
    sync::{
        LazyLock,
        mpsc::{self, Sender, SyncSender},
    },
    thread,
    time::Duration,
};

const MAX_QUEUED_LINES: usize = 10_000;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

enum Entry {
    Line(String),
    /// It is dropped once all before it has been written.
    Flush(#[expect(dead_code)] Sender<()>),
}

static QUEUE: LazyLock<SyncSender<Entry>> = LazyLock::new(|| {
    let (sender, entries) = mpsc::sync_channel(MAX_QUEUED_LINES);
    thread::spawn(move || {
        for entry in entries {
            if let Entry::Line(line) = entry {
                let _ = stderr().write_all(line.as_bytes());
            }
        }
    });
    sender
});

/// Writes a line, or drops it if too many are unread.
pub fn line(text: &str) {
    let _ = QUEUE.try_send(Entry::Line(format!("{text}\n")));
}

pub fn flush() {
    let (sender, written) = mpsc::channel();
    let _ = QUEUE.try_send(Entry::Flush(sender));
    let _ = written.recv_timeout(FLUSH_TIMEOUT);
}
