//! The output and the exit code of a command.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use serde_json::Value;
pub(super) use toolrack_core::util::first_sentence;

/// A command's exit code, or the message that it fails with.
pub(super) type CommandResult = anyhow::Result<ExitCode>;

/// Prints a command's output, and returns its exit code.
pub(super) fn finish(text: &str, is_success: bool) -> CommandResult {
    print(text)?;
    if is_success {
        Ok(ExitCode::SUCCESS)
    } else {
        Ok(ExitCode::FAILURE)
    }
}

/// Writes to stdout. A closed pipe is not an error, because a reader such as `head` may stop early.
pub(super) fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(text.as_bytes());
    match written.and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// A value as an environment variable holds it.
pub(super) fn as_text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}
