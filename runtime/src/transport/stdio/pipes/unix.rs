//! The crates that wrap these two calls would add seconds to every server's first build.

#![expect(unsafe_code)]

use std::{
    fs::File,
    io::{self, stderr, stdin, stdout},
    os::fd::{AsFd, AsRawFd},
};

pub(in crate::transport::stdio) type Pipe = File;

pub(super) fn take_stdin() -> io::Result<Pipe> {
    replace(stdin(), File::open("/dev/null")?)
}

pub(super) fn take_stdout() -> io::Result<Pipe> {
    replace(stdout(), stderr())
}

fn replace(stream: impl AsFd, with: impl AsFd) -> io::Result<Pipe> {
    let original = stream.as_fd().try_clone_to_owned()?;
    // SAFETY: both descriptors are open, and the one that is replaced stays so.
    match unsafe { libc::dup2(with.as_fd().as_raw_fd(), stream.as_fd().as_raw_fd()) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(original.into()),
    }
}
