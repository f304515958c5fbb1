use std::{
    fs::File,
    io::{self, stderr},
};

use filedescriptor::{FileDescriptor, StdioDescriptor};

pub(in crate::transport::stdio) type Pipe = FileDescriptor;

pub(super) fn take_stdin() -> io::Result<Pipe> {
    Pipe::redirect_stdio(&File::open("NUL")?, StdioDescriptor::Stdin).map_err(io::Error::other)
}

pub(super) fn take_stdout() -> io::Result<Pipe> {
    Pipe::redirect_stdio(&stderr(), StdioDescriptor::Stdout).map_err(io::Error::other)
}

/// A pipe here cannot be asked, so every line goes through the writer's thread.
pub(in crate::transport::stdio) fn room_in(_: &Pipe) -> usize {
    0
}
