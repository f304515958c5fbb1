//! Keeps the running server the same as its sources.
//!
//! One task does it all in turn: it looks for changes, builds, stops the old server, starts the new
//! one, and only then says where waiting requests are to go. So the user's server never runs twice
//! at once, which would not do for one that locks a file or takes a port.

use std::{
    fs,
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Result, bail};
use tempfile::TempDir;
use tokio::{
    process::Command,
    sync::{mpsc, oneshot, watch},
    task::AbortHandle,
    time::sleep,
};

use super::{
    build::Build,
    log,
    process::{Process, Transport, Version},
    settings::Settings,
    sources::{Inputs, Sources, Stamp, stamp},
    stand_in,
};

/// One save can be several events, and "save all" several files.
const DEBOUNCE: Duration = Duration::from_millis(25);

/// Where a request is to go.
#[derive(Clone)]
pub struct Destination {
    /// `None` if not even the stand-in starts.
    pub server: Option<Arc<Process>>,
    /// Why the sources are not what is running. Calls then get this in place of a result.
    pub failure: Option<Arc<str>>,
}

#[derive(Clone)]
pub struct Supervisor {
    requests: mpsc::UnboundedSender<oneshot::Sender<Destination>>,
    /// The server that was started last, which may be out of date or may have exited.
    pub server: watch::Receiver<Option<Arc<Process>>>,
    task: AbortHandle,
}

impl Supervisor {
    pub fn start(build: Build, settings: Settings) -> Result<Self> {
        let mut inputs = Inputs::default();
        inputs.add_manifests_above(&build.manifest);
        inputs
            .source_folders
            .insert(build.manifest.with_file_name("src"));
        inputs.files.extend(settings.env_file.clone());
        let (requests, waiting) = mpsc::unbounded_channel();
        let (sender, server) = watch::channel(None);
        let state = State {
            sources: Sources::new(inputs)?,
            build,
            settings,
            server: sender,
            built: Err("The server has not been built.".into()),
            stamps: [None; 2],
            version: 0,
            is_stale: true,
            copy: None,
        };
        let task = tokio::spawn(state.run(waiting)).abort_handle();
        Ok(Self {
            requests,
            server,
            task,
        })
    }

    /// Resolves once every save before this call has been built, or has failed to.
    pub fn destination(&self) -> oneshot::Receiver<Destination> {
        let (sender, receiver) = oneshot::channel();
        let _ = self.requests.send(sender);
        receiver
    }

    /// Ends any build, and lets the server shut down.
    pub async fn stop(&self) {
        self.task.abort();
        let server = self.server.borrow().clone();
        if let Some(server) = server {
            server.stop().await;
        }
    }
}

struct State {
    build: Build,
    settings: Settings,
    sources: Sources,
    server: watch::Sender<Option<Arc<Process>>>,
    /// The executable of the last build, or its errors.
    built: Result<PathBuf, Arc<str>>,
    /// Those of the executable and the settings file, which `version` counts the changes of.
    stamps: [Option<Stamp>; 2],
    version: u64,
    /// Whether a change has been seen and not built yet.
    is_stale: bool,
    copy: Option<TempDir>,
}

impl State {
    async fn run(mut self, mut requests: mpsc::UnboundedReceiver<oneshot::Sender<Destination>>) {
        let mut waiting: Vec<oneshot::Sender<Destination>> = Vec::new();
        loop {
            self.is_stale |= self.sources.have_changed();
            // A server that has crashed or has not started is tried again only when it is wanted.
            if self.is_stale || !waiting.is_empty() {
                let destination = self.update().await;
                for request in waiting.drain(..) {
                    let _ = request.send(destination.clone());
                }
            }
            tokio::select! {
                count = requests.recv_many(&mut waiting, usize::MAX) => if count == 0 { return },
                () = self.sources.event() => sleep(DEBOUNCE).await,
            }
        }
    }

    async fn update(&mut self) -> Destination {
        let failure = loop {
            while self.is_stale {
                self.rebuild().await;
            }
            let failure = match self.built.clone() {
                Ok(executable) => self.ensure_running(executable).await.err().map(report),
                Err(errors) => Some(errors),
            };
            if !self.is_stale {
                break failure;
            }
        };
        // After a build that failed, the old server stays for the lists.
        if self.running().is_none() {
            let _ = self.start_stand_in().await.map_err(report);
        }
        Destination {
            server: self.running(),
            failure,
        }
    }

    async fn rebuild(&mut self) {
        let began = SystemTime::now();
        let built = self.build.run(&mut self.sources.inputs).await;
        self.is_stale = self.sources.have_changed_since(began);
        self.built = built.map_err(report);
        let files = [self.built.as_ref().ok(), self.settings.env_file.as_ref()];
        let stamps = files.map(|file| stamp(file?));
        if self.built.is_ok() && stamps != self.stamps {
            self.stamps = stamps;
            self.version += 1;
        }
    }

    fn running(&self) -> Option<Arc<Process>> {
        let server = self.server.borrow().clone();
        server.filter(|server| !server.has_exited())
    }

    async fn ensure_running(&mut self, executable: PathBuf) -> Result<()> {
        let version = Version::Build(self.version);
        match self.running() {
            Some(server) if server.version == version => return Ok(()),
            // It stays until the new server is up, so that a start which fails again changes nothing.
            Some(server) if server.version == Version::StandIn => {}
            Some(server) => server.stop().await,
            None => {}
        }
        self.settings.read_local()?;
        let transport = self.settings.transport;
        let mut command = Command::new(self.unlocked(executable)?);
        command
            .args(&self.settings.arguments)
            .arg(transport.command());
        let server = Process::spawn(command, version)?;
        let saved = async {
            while !self.sources.have_changed() {
                self.sources.event().await;
            }
        };
        tokio::select! {
            ready = server.ready(transport) => ready?,
            // Otherwise a start that hangs could not be mended.
            () = saved => {
                self.is_stale = true;
                server.kill().await;
                bail!("The sources changed while the server was starting.");
            }
        }
        self.publish(server).await;
        log::line("The server is up to date.");
        Ok(())
    }

    /// Windows lets nothing replace a program that is running, so a copy runs there.
    fn unlocked(&mut self, executable: PathBuf) -> Result<PathBuf> {
        if !cfg!(windows) {
            return Ok(executable);
        }
        let folder = self.copy.insert(TempDir::new()?);
        let copy = folder
            .path()
            .join(executable.file_name().unwrap_or_default());
        fs::copy(executable, &copy)?;
        Ok(copy)
    }

    async fn start_stand_in(&self) -> Result<()> {
        let transport = self.settings.transport;
        let server = Process::spawn(
            stand_in::command(transport, &self.settings.allowed_origins)?,
            Version::StandIn,
        )?;
        server.ready(transport).await?;
        self.publish(server).await;
        Ok(())
    }

    async fn publish(&self, server: Process) {
        if let Some(stand_in) = self.running() {
            stand_in.stop().await;
        }
        let server = Arc::new(server);
        self.server.send_replace(Some(server.clone()));
        if self.settings.transport == Transport::Http {
            tokio::spawn(async move {
                while let Some(line) = server.receive().await {
                    log::line(&String::from_utf8_lossy(&line));
                }
            });
        }
    }
}

/// Prints the first line of an error, whose rest is a log that has been printed already.
fn report(error: anyhow::Error) -> Arc<str> {
    let text = format!("{error:#}");
    log::line(text.lines().next().unwrap_or_default());
    text.into()
}
