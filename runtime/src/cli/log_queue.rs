//! Carries log lines to stderr on a thread of its own, so that a pipe which nobody reads stops no call.

use std::{
    io::{self, Write},
    mem,
    sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError},
    thread,
    time::Duration,
};

use toolrack_core::platform::try_spawn_thread;

/// About 30,000 lines. Further ones are dropped.
const MOST_BYTES: usize = 4 * 1024 * 1024;
/// What the buffers keep once a backlog is gone.
const USUAL_BYTES: usize = 256 * 1024;
/// The lines of this long go out together, so that a busy server's calls wake nobody.
const GATHERING: Duration = Duration::from_millis(20);
const TIME_TO_FLUSH: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct LogQueue {
    /// The first line starts it, unless the system refuses.
    has_thread: OnceLock<bool>,
    state: Mutex<State>,
    filled: Condvar,
    emptied: Condvar,
}

#[derive(Default)]
struct State {
    lines: Vec<u8>,
    dropped: u64,
    /// Whether some line is queued or being written.
    busy: bool,
    /// Whether the writer is waiting for a line.
    asleep: bool,
    /// The process is about to exit, so each line waits until it is written.
    closing: bool,
}

impl LogQueue {
    /// It lasts as long as the process, as the logger does.
    pub fn leak() -> &'static Self {
        Box::leak(Box::default())
    }

    pub fn has_thread(&'static self) -> bool {
        let start = || try_spawn_thread("toolrack-log", move || self.drain()).is_some();
        *self.has_thread.get_or_init(start)
    }

    /// Waits for the queued lines, but not for a reader that has gone quiet.
    pub fn close(&self) {
        let state = self.state();
        let waited = self
            .emptied
            .wait_timeout_while(state, TIME_TO_FLUSH, |state| state.busy);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state.closing = !state.busy;
    }

    fn drain(&self) {
        let mut batch = Vec::new();
        loop {
            let mut state = self.state();
            while state.lines.is_empty() {
                state.asleep = true;
                state = self
                    .filled
                    .wait(state)
                    .unwrap_or_else(PoisonError::into_inner);
            }
            mem::swap(&mut batch, &mut state.lines);
            let dropped = mem::take(&mut state.dropped);
            drop(state);
            if dropped > 0 {
                tracing::error!(target: "toolrack", dropped, "log lines were dropped, because stderr was not read fast enough");
            }
            // There is nowhere to report a failure.
            let _ = io::stderr().write_all(&batch);
            batch.clear();
            batch.shrink_to(USUAL_BYTES);

            let mut state = self.state();
            state.busy = !state.lines.is_empty();
            drop(state);
            self.emptied.notify_all();
            thread::sleep(GATHERING);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The logger writes each line in one piece.
impl Write for &LogQueue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut state = self.state();
        if state.lines.len() < MOST_BYTES {
            state.lines.extend_from_slice(line);
        } else {
            state.dropped += 1;
        }
        state.busy = true;
        let (asleep, closing) = (mem::take(&mut state.asleep), state.closing);
        drop(state);
        if asleep {
            self.filled.notify_one();
        }
        if closing {
            self.close();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
