//! The process's original stdin and stdout, which only the protocol may use.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::io;

use self::system::Pipe;

pub(crate) struct Pipes {
    pub(super) input: Pipe,
    pub(super) output: Pipe,
}

impl Pipes {
    /// From here on, `println!` goes to stderr and a child process finds its stdin empty.
    pub fn take() -> io::Result<Self> {
        Ok(Self {
            input: system::take_stdin()?,
            output: system::take_stdout()?,
        })
    }
}
