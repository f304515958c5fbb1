//! One run of the server.

use std::{
    net::SocketAddr,
    process::Stdio,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result, bail};
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStderr, Command},
    sync::{Mutex, Notify, mpsc, watch},
    time::timeout,
};

use super::log;

/// Longer than the server's own default for a shutdown.
const STOP_TIMEOUT: Duration = Duration::from_secs(30);
/// A program that the server has started may hold its pipes open after it has exited.
const OUTPUT_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_KEPT_LOG_BYTES: usize = 8 * 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    Stdio,
    Http,
}

impl Transport {
    /// The runtime's hidden command that serves it.
    pub fn command(self) -> &'static str {
        match self {
            Self::Stdio => "dev-stdio",
            Self::Http => "dev-http",
        }
    }
}

/// What a process runs. Two with the same value have the same lists.
#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    StandIn,
    /// It counts the changes of the executable and of the settings file.
    Build(u64),
}

pub struct Process {
    pub version: Version,
    address: OnceLock<SocketAddr>,
    /// `None` closes its stdin.
    input: mpsc::UnboundedSender<Option<Vec<u8>>>,
    output: Mutex<mpsc::UnboundedReceiver<Vec<u8>>>,
    is_stopping: AtomicBool,
    kill: Arc<Notify>,
    exit: watch::Receiver<Option<Exit>>,
}

#[derive(Clone)]
struct Exit {
    status: String,
    /// The end of its stderr.
    log: String,
}

impl Process {
    pub fn spawn(mut command: Command, version: Version) -> Result<Self> {
        let child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .context("Cannot start the server")?;
        let (input, to_write) = mpsc::unbounded_channel();
        let (lines, output) = mpsc::unbounded_channel();
        let (exited, exit) = watch::channel(None);
        let kill = Arc::new(Notify::new());
        let running = run(child, to_write, lines, kill.clone());
        tokio::spawn(async move { exited.send(Some(running.await)) });
        Ok(Self {
            version,
            address: OnceLock::new(),
            input,
            output: Mutex::new(output),
            is_stopping: AtomicBool::new(false),
            kill,
            exit,
        })
    }

    /// Waits until it serves, or fails with what it has printed.
    pub async fn ready(&self, transport: Transport) -> Result<()> {
        const PING_ID: &str = "toolrack-dev-ready";
        if transport == Transport::Stdio {
            let ping = json!({ "jsonrpc": "2.0", "id": PING_ID, "method": "ping" });
            self.send(ping.to_string().into_bytes());
        }
        while let Some(line) = self.receive().await {
            let line = String::from_utf8_lossy(&line);
            let address = line.trim_end().strip_prefix("toolrack listens on ");
            if let Some(Ok(address)) = address.map(str::parse) {
                self.address.get_or_init(|| address);
                return Ok(());
            }
            if transport == Transport::Stdio && line.contains(PING_ID) {
                return Ok(());
            }
            log::line(&line);
        }
        let Exit { status, log } = self.exited().await;
        bail!("The server builds but does not start ({status}), so nothing was run.\n\n{log}")
    }

    /// Where it listens, once it is ready for HTTP.
    pub fn address(&self) -> SocketAddr {
        *self.address.get().expect("it is ready")
    }

    /// Writes a line to its stdin. One that has exited misses it.
    pub fn send(&self, mut line: Vec<u8>) {
        line.push(b'\n');
        let _ = self.input.send(Some(line));
    }

    /// The next line of its stdout, or `None` once it has exited. It is cancel safe.
    pub async fn receive(&self) -> Option<Vec<u8>> {
        self.output.lock().await.recv().await
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::Relaxed)
    }

    pub fn has_exited(&self) -> bool {
        self.exit.borrow().is_some()
    }

    /// Lets it shut down as usual, which finishes the calls that are running.
    pub async fn stop(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
        let _ = self.input.send(None);
        if timeout(STOP_TIMEOUT, self.exited()).await.is_err() {
            self.kill().await;
        }
    }

    /// Waits for the exit of one that no longer listens.
    pub async fn await_exit(&self) {
        let _ = timeout(STOP_TIMEOUT, self.exited()).await;
    }

    pub async fn kill(&self) {
        self.kill.notify_one();
        self.exited().await;
    }

    async fn exited(&self) -> Exit {
        let mut exit = self.exit.clone();
        let exit = exit.wait_for(Option::is_some).await;
        let exit = exit.expect("its task sends this before it ends");
        exit.clone().expect("just checked")
    }
}

async fn run(
    mut child: Child,
    mut to_write: mpsc::UnboundedReceiver<Option<Vec<u8>>>,
    lines: mpsc::UnboundedSender<Vec<u8>>,
    kill: Arc<Notify>,
) -> Exit {
    let mut stdin = child.stdin.take().expect("piped");
    let writer = tokio::spawn(async move {
        while let Some(Some(line)) = to_write.recv().await {
            let _ = stdin.write_all(&line).await;
        }
    });
    let mut stdout = BufReader::new(child.stdout.take().expect("piped")).split(b'\n');
    let sender = lines.clone();
    let mut reader = tokio::spawn(async move {
        while let Ok(Some(line)) = stdout.next_segment().await {
            let _ = sender.send(line);
        }
    });
    let log = tokio::spawn(copy_log(child.stderr.take().expect("piped")));

    let status = loop {
        tokio::select! {
            status = child.wait() => break status,
            () = kill.notified() => drop(child.start_kill()),
        }
    };
    let (_, log) = tokio::join!(
        timeout(OUTPUT_TIMEOUT, &mut reader),
        timeout(OUTPUT_TIMEOUT, log)
    );
    reader.abort();
    writer.abort();
    // The output ends only with this function, so that whoever sees its end also sees the exit.
    drop(lines);
    Exit {
        status: status.map_or_else(|error| error.to_string(), |status| status.to_string()),
        log: log.ok().and_then(Result::ok).unwrap_or_default(),
    }
}

/// Copies a program's stderr to ours, and gives the end of it.
pub async fn copy_log(stderr: ChildStderr) -> String {
    let mut lines = BufReader::new(stderr).split(b'\n');
    let mut kept = String::new();
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        log::line(&line);
        kept.extend([&line, "\n"]);
        kept.drain(..kept.ceil_char_boundary(kept.len().saturating_sub(MAX_KEPT_LOG_BYTES)));
    }
    kept
}
