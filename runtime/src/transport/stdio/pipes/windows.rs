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
