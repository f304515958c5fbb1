//! What a command gives back.

use std::{
    io::{self, Write},
    process::ExitCode,
};

/// A command's exit code, or the message that it fails with.
pub(super) type Outcome = anyhow::Result<ExitCode>;

/// Writes to stdout. A reader that has seen enough, such as `head`, is no failure.
pub(super) fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}
