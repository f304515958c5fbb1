use std::{
    fs::File,
    io::{self, stderr},
};

use filedescriptor::{FileDescriptor, StdioDescriptor};

/// The process's original stdin and stdout, which only the protocol may use.
pub(crate) struct Pipes {
    pub(super) input: FileDescriptor,
    pub(super) output: FileDescriptor,
}

impl Pipes {
    /// From here on, `println!` goes to stderr and a child process finds its stdin empty.
    pub fn take() -> io::Result<Self> {
        let nothing = File::open(if cfg!(windows) { "NUL" } else { "/dev/null" })?;
        Ok(Self {
            input: FileDescriptor::redirect_stdio(&nothing, StdioDescriptor::Stdin)
                .map_err(io::Error::other)?,
            output: FileDescriptor::redirect_stdio(&stderr(), StdioDescriptor::Stdout)
                .map_err(io::Error::other)?,
        })
    }
}
