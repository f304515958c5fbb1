//! The process's original stdin and stdout, which only the protocol may use.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::{
    io::{self, BufReader},
    sync::mpsc,
};

use toolrack_core::platform::spawn_thread;

pub(super) use system::{Pipe, room_in};

type Reading = Box<dyn FnOnce(BufReader<Pipe>) + Send>;

pub(crate) struct Pipes {
    /// To the thread that has stdin. It starts while the server does.
    pub(super) input: mpsc::Sender<Reading>,
    pub(super) output: Pipe,
}

impl Pipes {
    /// From here on, `println!` goes to stderr and a child process finds its stdin empty.
    pub fn take() -> io::Result<Self> {
        let (stdin, output) = (system::take_stdin()?, system::take_stdout()?);
        let (input, reader) = mpsc::channel::<Reading>();
        // A blocking read cannot be cancelled, so nobody waits for this thread.
        spawn_thread("toolrack-stdin", move || {
            let stdin = BufReader::with_capacity(64 * 1024, stdin);
            if let Ok(read) = reader.recv() {
                read(stdin);
            }
        });
        Ok(Self { input, output })
    }
}
