use std::{
    ffi::OsStr,
    path::Path,
    process::{ExitStatus, Stdio},
};

use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, Command},
    sync::watch,
};

use crate::patiently;

/// A binary that is about to be started.
#[must_use]
pub struct Program {
    command: Command,
    folder: TempDir,
}

impl Program {
    /// Its home and working folder are a new, empty one.
    pub fn new(binary: impl AsRef<OsStr>) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let mut command = Command::new(binary);
        command
            .env_clear()
            .env("HOME", folder.path())
            // Windows opens no socket without it.
            .envs(std::env::var_os("SystemRoot").map(|root| ("SystemRoot", root)))
            .current_dir(&folder)
            .kill_on_drop(true);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Self { command, folder }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Writes a file in its folder.
    pub fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.folder.path().join(name), contents).expect("a writable folder");
        self
    }

    /// Starts it.
    pub fn spawn(mut self) -> Process {
        let mut child = self.command.spawn().expect("the binary starts");
        let mut lines = BufReader::new(child.stderr.take().expect("piped")).lines();
        let (writer, log) = watch::channel(String::new());
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                writer.send_modify(|log| log.extend([&line, "\n"]));
            }
        });
        Process {
            child,
            log,
            folder: self.folder,
        }
    }

    /// Runs it to its end, with an empty stdin.
    pub async fn run(self) -> Finished {
        self.spawn().finish().await
    }
}

/// A running binary.
pub struct Process {
    /// Its stdin and stdout, until something takes them.
    pub child: Child,
    log: watch::Receiver<String>,
    folder: TempDir,
}

/// How a binary ended.
#[derive(Debug)]
pub struct Finished {
    /// Its exit status.
    pub status: ExitStatus,
    /// What it printed and nobody had read yet.
    pub stdout: String,
    /// All of its log.
    pub stderr: String,
}

impl Process {
    /// Its home and working folder.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Waits until stderr holds `text`, and returns the first line that does.
    pub async fn logged(&self, text: &str) -> String {
        let mut log = self.log.clone();
        let found = patiently(text, log.wait_for(|log| log.contains(text)))
            .await
            .map(|log| log.clone());
        let log =
            found.unwrap_or_else(|_| panic!("{text:?} is not in the log:\n{}", *self.log.borrow()));
        log.lines()
            .find(|line| line.contains(text))
            .unwrap_or_default()
            .to_owned()
    }

    /// Sends a signal, such as `TERM`.
    #[cfg(unix)]
    pub fn signal(&self, name: &str) {
        let id = self.child.id().expect("still running");
        let sent = std::process::Command::new("sh")
            .args(["-c", &format!("kill -{name} {id}")])
            .status();
        assert!(sent.expect("a shell").success());
    }

    /// Closes its stdin and waits for it to exit.
    pub async fn finish(mut self) -> Finished {
        drop(self.child.stdin.take());
        let mut stdout = String::new();
        if let Some(mut pipe) = self.child.stdout.take() {
            patiently("stdout to close", pipe.read_to_string(&mut stdout))
                .await
                .expect("text");
        }
        let status = patiently("the exit", self.child.wait())
            .await
            .expect("a status");
        while self.log.changed().await.is_ok() {}
        Finished {
            status,
            stdout,
            stderr: self.log.borrow().clone(),
        }
    }
}
