//! The output and the exit code of a command.

use std::{
    io::{self, Write},
    process::ExitCode,
};

/// A command's exit code, or the message that it fails with.
pub(super) type CommandResult = anyhow::Result<ExitCode>;

pub(super) fn exit_code(is_success: bool) -> ExitCode {
    if is_success {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

/// The first sentence of a description, on one line.
pub(super) fn first_sentence(text: &str) -> String {
    let paragraph = text.split("\n\n").next().unwrap_or_default();
    let paragraph = paragraph.replace('\n', " ");
    let sentence = paragraph.split_inclusive(". ").next().unwrap_or_default();
    sentence.trim().to_owned()
}

/// Writes to stdout. A closed pipe is not an error, because a reader such as `head` may stop early.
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
