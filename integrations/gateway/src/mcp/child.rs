//! A server that runs as our child.

use std::{process::Stdio, time::Duration};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{self, ChildStderr, ChildStdin, ChildStdout, Command},
    time::timeout,
};
use toolrack::Redactor;

use crate::{
    config::{Entry, Program},
    text::shortened,
};

/// What programs need in order to run at all, on Unix and on Windows.
const BASICS: &str = "HOME LANG LC_ALL LOGNAME PATH SHELL TERM TMPDIR TZ USER \
    APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMFILES \
    SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE";

const TIME_TO_EXIT: Duration = Duration::from_millis(1500);
const LONGEST_LINE: u64 = 64 << 10;

/// Dropping it kills the program, and on Unix all that the program has started.
pub(super) struct Child {
    process: process::Child,
    #[cfg(unix)]
    group: Option<rustix::process::Pid>,
}

impl Child {
    pub fn start(
        entry: &Entry,
        program: &Program,
    ) -> Result<(Self, ChildStdout, ChildStdin), String> {
        let basics = (BASICS.split(' ')).filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut command = Command::new(&program.command);
        command
            .args(&program.args)
            .current_dir(&program.folder)
            .env_clear()
            .envs(basics)
            .envs(program.env.iter().cloned())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        // `npx` and `uvx` run the real server as a child of their own.
        #[cfg(unix)]
        command.process_group(0);
        let mut process = command.spawn().map_err(|error| {
            let (command, folder) = (program.command.display(), program.folder.display());
            format!("`{command}` cannot be started in {folder}: {error}")
        })?;
        let pipes = (
            process.stdout.take(),
            process.stdin.take(),
            process.stderr.take(),
        );
        let (Some(stdout), Some(stdin), Some(stderr)) = pipes else {
            unreachable!("all three are piped")
        };
        tokio::spawn(log(stderr, entry.domain.clone(), entry.private.clone()));
        let child = Self {
            #[cfg(unix)]
            group: (process.id()).and_then(|id| rustix::process::Pid::from_raw(id as i32)),
            process,
        };
        Ok((child, stdout, stdin))
    }

    /// Gives it a moment to exit, now that its input is closed.
    pub async fn end(mut self) {
        let _ = timeout(TIME_TO_EXIT, self.process.wait()).await;
    }
}

#[cfg(unix)]
impl Drop for Child {
    fn drop(&mut self) {
        if let Some(group) = self.group {
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        }
    }
}

async fn log(stderr: ChildStderr, domain: String, redactor: Redactor) {
    let (mut stderr, mut line) = (BufReader::new(stderr), Vec::new());
    let mut is_line_start = true;
    while let Ok(1..) = (&mut stderr)
        .take(LONGEST_LINE)
        .read_until(b'\n', &mut line)
        .await
    {
        // The rest of an overlong line may begin inside a secret.
        if is_line_start && !line.trim_ascii().is_empty() {
            let text = redactor.redact(String::from_utf8_lossy(&line).into_owned());
            let line = shortened(text.trim_end(), 2000);
            tracing::info!(domain, line, "upstream stderr");
        }
        is_line_start = line.ends_with(b"\n");
        line.clear();
    }
}
