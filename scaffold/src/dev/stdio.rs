//! The proxy for one client on stdin and stdout.
//!
//! Each message is sent to one server, once. The exception is what sets up a session: the handshake,
//! the log level and subscriptions. Each new server is sent those again, and its replies are dropped.

use std::{collections::VecDeque, future::pending, sync::Arc};

use anyhow::Result;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, stdin, stdout},
    sync::{mpsc, oneshot},
};

use super::{
    message::{INTERRUPTED, LISTEN, Message, UNREACHABLE, changes_for_session},
    process::{Process, Version},
    supervisor::{Destination, Supervisor},
};

/// The id under which a request of the session's setup is repeated.
const REPEAT_ID: &str = "toolrack-dev-repeat-";

struct Proxy {
    supervisor: Supervisor,
    output: mpsc::UnboundedSender<Vec<u8>>,
    /// `None` from a server's exit until the next one starts.
    server: Option<Arc<Process>>,
    /// That of the last server, even if it has exited.
    version: Option<Version>,
    /// Whether the present server differs from the one before it.
    has_changed: bool,
    /// In the order in which they came.
    held: VecDeque<Held>,
    /// The requests that the server has and has not answered.
    in_flight: Vec<Message>,
    setup: Vec<Message>,
    listeners: Vec<Listener>,
}

struct Held {
    line: Vec<u8>,
    message: Message,
    destination: oneshot::Receiver<Destination>,
}

struct Listener {
    request: Message,
    is_acknowledged: bool,
}

/// Serves until stdin has closed and all that was sent has been answered.
pub async fn serve(supervisor: Supervisor) -> Result<()> {
    // A client may write before it reads, so a full pipe must not keep its messages from being read.
    let (output, mut to_write) = mpsc::unbounded_channel::<Vec<u8>>();
    let writer = tokio::spawn(async move {
        let mut stdout = stdout();
        while let Some(mut line) = to_write.recv().await {
            line.push(b'\n');
            stdout.write_all(&line).await?;
            stdout.flush().await?;
        }
        std::io::Result::Ok(())
    });
    let proxy = Proxy {
        supervisor,
        output,
        server: None,
        version: None,
        has_changed: false,
        held: VecDeque::new(),
        in_flight: Vec::new(),
        setup: Vec::new(),
        listeners: Vec::new(),
    };
    proxy.run().await?;
    // It fails only if the client has gone.
    let _ = writer.await;
    Ok(())
}

impl Proxy {
    async fn run(mut self) -> Result<()> {
        let mut input = BufReader::new(stdin()).split(b'\n');
        let mut servers = self.supervisor.server.clone();
        let mut is_open = true;
        while is_open || !self.held.is_empty() {
            tokio::select! {
                line = input.next_segment(), if is_open => match line? {
                    Some(line) => self.receive_from_client(line),
                    None => is_open = false,
                },
                line = next_line(&self.server) => match line {
                    Some(line) => self.receive_from_server(line),
                    None => self.detach().await,
                },
                destination = first_destination(&mut self.held) => self.release(destination?).await,
                Ok(()) = servers.changed() => {
                    let server = servers.borrow_and_update().clone();
                    self.attach(server).await;
                }
            }
        }
        self.supervisor.stop().await;
        self.detach().await;
        Ok(())
    }

    fn receive_from_client(&mut self, line: Vec<u8>) {
        let message = Message::parse(&line);
        if let Some(id) = message.cancelled_id() {
            self.held.retain(|held| held.message.id() != Some(id));
            self.in_flight.retain(|request| request.id() != Some(id));
            self.listeners.retain(|it| it.request.id() != Some(id));
        }
        if message.is_reply() || message.cancelled_id().is_some() {
            // These are for a call that is running, which a build does not stop.
            if let Some(server) = &self.server {
                server.send(line);
            }
        } else if message.method() == "ping" && message.has_requests() {
            // A client takes a ping without a reply for a dead server.
            self.send(&json!({ "jsonrpc": "2.0", "id": message.id(), "result": {} }));
        } else {
            self.held.push_back(Held {
                destination: self.supervisor.destination(),
                line,
                message,
            });
        }
    }

    /// Sends the first of the held messages on.
    async fn release(&mut self, destination: Destination) {
        let Held { line, message, .. } = self.held.pop_front().expect("it has a destination");
        self.attach(destination.server).await;
        let failure = destination.failure.as_deref();
        let server = self.server.as_ref();
        let Some(server) = server.filter(|_| failure.is_none() || !message.is_call()) else {
            if message.has_requests() {
                self.send(&message.failure(failure.unwrap_or(UNREACHABLE)));
            }
            return;
        };
        server.send(line);
        match message.method() {
            LISTEN if message.has_requests() => self.listeners.push(Listener {
                request: message,
                is_acknowledged: false,
            }),
            "notifications/initialized" => self.remember(message),
            _ if message.has_requests() => self.in_flight.push(message),
            _ => {}
        }
    }

    /// Keeps what the server has accepted, if the next one must know it too.
    fn remember(&mut self, message: Message) {
        let method = message.method();
        match method {
            "initialize" | "notifications/initialized" | "logging/setLevel" => {
                self.setup.retain(|earlier| earlier.method() != method);
            }
            "resources/subscribe" | "resources/unsubscribe" => {
                self.setup
                    .retain(|it| it.param("uri") != message.param("uri"));
            }
            _ => return,
        }
        match method {
            "resources/unsubscribe" => {}
            // A client may send more before it has the reply to this.
            "initialize" => self.setup.insert(0, message),
            _ => self.setup.push(message),
        }
    }

    fn receive_from_server(&mut self, line: Vec<u8>) {
        let message = Message::parse(&line);
        let id = message.id().and_then(Value::as_str);
        if message.is_reply() && id.is_some_and(|id| id.starts_with(REPEAT_ID)) {
            return;
        }
        if let Some(index) = self.in_flight.iter().position(|it| message.is_reply_to(it)) {
            let request = self.in_flight.remove(index);
            if message.json().get("result").is_some() {
                self.remember(request);
            }
        }
        if let Some(index) = (self.listeners.iter()).position(|it| message.is_reply_to(&it.request))
        {
            // A server ends its listeners when it shuts down, but the next one takes them over.
            if self.server.as_ref().is_some_and(|it| it.is_stopping()) {
                return;
            }
            self.listeners.remove(index);
        }
        if let Some(id) = message.acknowledged_id()
            && let Some(listener) = self
                .listeners
                .iter_mut()
                .find(|it| it.request.id() == Some(id))
            && std::mem::replace(&mut listener.is_acknowledged, true)
        {
            return self.announce(message.changes_for_listener());
        }
        let _ = self.output.send(line);
    }

    /// Makes `server` the one that messages go to, unless it is already or has exited since.
    async fn attach(&mut self, server: Option<Arc<Process>>) {
        let Some(server) = server.filter(|server| !server.has_exited()) else {
            return;
        };
        if self
            .server
            .as_ref()
            .is_some_and(|it| Arc::ptr_eq(it, &server))
        {
            return;
        }
        self.detach().await;
        self.has_changed = self.version.replace(server.version) != Some(server.version);
        for (index, message) in self.setup.iter().enumerate() {
            let repeated = match message.id() {
                Some(_) => &message.with_id(&format!("{REPEAT_ID}{index}")),
                None => message.json(),
            };
            server.send(repeated.to_string().into_bytes());
        }
        for listener in &self.listeners {
            server.send(listener.request.json().to_string().into_bytes());
        }
        if self.setup.iter().any(|it| it.method() == "initialize") {
            self.announce(changes_for_session());
        }
        self.server = Some(server);
    }

    /// Passes on the last words of a server that has exited, and fails what it has left unanswered.
    async fn detach(&mut self) {
        while let Some(server) = &self.server {
            match server.receive().await {
                Some(line) => self.receive_from_server(line),
                None => self.server = None,
            }
        }
        for request in std::mem::take(&mut self.in_flight) {
            self.send(&request.failure(INTERRUPTED));
        }
    }

    /// The same build has the same lists. If listing them is what crashes it, a notification after
    /// each restart would keep it crashing.
    fn announce(&self, changes: Vec<Value>) {
        if self.has_changed {
            changes.iter().for_each(|change| self.send(change));
        }
    }

    fn send(&self, message: &Value) {
        let _ = self.output.send(message.to_string().into_bytes());
    }
}

async fn next_line(server: &Option<Arc<Process>>) -> Option<Vec<u8>> {
    match server {
        Some(server) => server.receive().await,
        None => pending().await,
    }
}

async fn first_destination(held: &mut VecDeque<Held>) -> Result<Destination> {
    match held.front_mut() {
        Some(first) => Ok((&mut first.destination).await?),
        None => pending().await,
    }
}
