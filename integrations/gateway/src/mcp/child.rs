//! A server that runs as our child.

use std::{
    collections::VecDeque,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{self, ChildStderr, ChildStdin, ChildStdout, Command},
    sync::watch,
    time::timeout,
};
use toolrack::Redactor;

use crate::{config::Program, text::shortened};

/// What programs need in order to run at all, on Unix and on Windows.
const INHERITED_VARIABLES: &str = "HOME LANG LC_ALL LOGNAME PATH SHELL TERM TMPDIR TZ USER \
    APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMFILES \
    SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE";

/// A child gets this long after its input closes, and again after SIGTERM. Both fit in the three
/// seconds that a provider has to stop.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_LINE_BYTES: u64 = 64 << 10;
const MAX_LAST_LINES: usize = 10;
/// How long to wait for the end of stderr, which a process that the child has started may hold
/// open.
const STDERR_TIMEOUT: Duration = Duration::from_millis(250);

/// Dropping it kills the program, and on Unix all that the program has started.
pub(super) struct Child {
    process: process::Child,
    domain: String,
    /// The last lines of its stderr. The channel closes when stderr does.
    last_lines: watch::Receiver<VecDeque<String>>,
    #[cfg(unix)]
    group: Option<rustix::process::Pid>,
}

impl Child {
    pub fn start(
        domain: &str,
        log_redactor: &Redactor,
        program: &Program,
    ) -> Result<(Self, ChildStdout, ChildStdin), String> {
        let basics = (INHERITED_VARIABLES.split(' '))
            .filter_map(|name| Some((name, std::env::var_os(name)?)));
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
            let command = program.command.display();
            let folder = program.folder.display();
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
        let (sender, last_lines) = watch::channel(VecDeque::new());
        tokio::spawn(log(stderr, domain.to_owned(), log_redactor.clone(), sender));
        let child = Self {
            #[cfg(unix)]
            group: (process.id()).and_then(|id| rustix::process::Pid::from_raw(id as i32)),
            process,
            domain: domain.to_owned(),
            last_lines,
        };
        Ok((child, stdout, stdin))
    }

    /// Waits for the child to exit now that its input is closed, and on Unix then sends SIGTERM.
    ///
    /// A failing exit status is logged only if `has_failed` says that the connection broke, because
    /// some servers exit with an error whenever their input closes.
    pub async fn end(mut self, has_failed: bool) {
        if let Ok(Ok(status)) = timeout(EXIT_TIMEOUT, self.process.wait()).await
            && !status.success()
            && has_failed
        {
            self.log_exit(status).await;
        }
        #[cfg(unix)]
        let _ = timeout(EXIT_TIMEOUT, self.terminate()).await;
    }

    /// Waits for the whole group, since a launcher may exit before the server that it has started.
    #[cfg(unix)]
    async fn terminate(&mut self) {
        use rustix::process::{Signal, kill_process_group, test_kill_process_group};

        let Some(group) = self.group else { return };
        let _ = kill_process_group(group, Signal::TERM);
        let _ = self.process.wait().await;
        while test_kill_process_group(group).is_ok() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        // Its number is now free for another group.
        self.group = None;
    }

    async fn log_exit(&mut self, status: ExitStatus) {
        let all_is_read = async { while self.last_lines.changed().await.is_ok() {} };
        let _ = timeout(STDERR_TIMEOUT, all_is_read).await;
        let stderr = Vec::from(self.last_lines.borrow().clone()).join("\n");
        tracing::warn!(domain = self.domain, %status, stderr, "upstream died");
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

/// Logs at `debug`, because servers often print their callers' arguments.
async fn log(
    stderr: ChildStderr,
    domain: String,
    redactor: Redactor,
    last_lines: watch::Sender<VecDeque<String>>,
) {
    let mut stderr = BufReader::new(stderr);
    let mut line = Vec::new();
    let mut is_line_start = true;
    while let Ok(1..) = (&mut stderr)
        .take(MAX_LINE_BYTES)
        .read_until(b'\n', &mut line)
        .await
    {
        // The rest of an overlong line may begin inside a secret.
        if is_line_start && !line.trim_ascii().is_empty() {
            let text = redactor.redact(String::from_utf8_lossy(&line).into_owned());
            let line = shortened(text.trim_end(), 2000);
            tracing::debug!(domain, line, "upstream stderr");
            last_lines.send_modify(|lines| {
                if lines.len() == MAX_LAST_LINES {
                    lines.pop_front();
                }
                lines.push_back(line);
            });
        }
        is_line_start = line.ends_with(b"\n");
        line.clear();
    }
}
