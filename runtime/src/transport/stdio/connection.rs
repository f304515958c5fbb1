//! The calls in flight on stdio, their cancellation, and the questions put to a 2025 client.

use std::{
    collections::HashMap,
    io::Write,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use filedescriptor::FileDescriptor;
use futures_util::future::{AbortHandle, Abortable};
use serde_json::{Map, Value, json, value::RawValue};
use tokio::{
    runtime::Handle,
    sync::{Semaphore, oneshot, watch},
    time::timeout,
};

use crate::{
    api::Caller,
    call::Lease,
    protocol::{
        Dispatched, Exchange, Frame, Id, Message, Packet, Peer, Protocol, RpcError, Session,
        answer_batch,
    },
};

/// Reading pauses while this many calls have yet to start, so that a client which pipes in
/// thousands is slowed down and not refused.
const MOST_UNSTARTED: usize = 16;

pub(super) struct Connection {
    pub protocol: Arc<Protocol>,
    runtime: Handle,
    output: Mutex<FileDescriptor>,
    closed: watch::Sender<bool>,
    unstarted: Semaphore,
    serial: AtomicU64,
    calls: Mutex<HashMap<u64, InFlight>>,
    questions: Mutex<HashMap<String, oneshot::Sender<Result<Value, Value>>>>,
}

struct InFlight {
    /// A batch has none.
    id: Option<Box<RawValue>>,
    abort: AbortHandle,
}

impl Connection {
    pub fn new(protocol: Arc<Protocol>, output: FileDescriptor, runtime: Handle) -> Arc<Self> {
        Arc::new(Self {
            protocol,
            runtime,
            output: Mutex::new(output),
            closed: watch::Sender::new(false),
            unstarted: Semaphore::new(MOST_UNSTARTED),
            serial: AtomicU64::new(0),
            calls: Mutex::default(),
            questions: Mutex::default(),
        })
    }

    /// Handles one line, on the reading thread.
    pub fn receive(self: &Arc<Self>, line: &[u8], session: &mut Session) {
        let mut lease = None;
        match Packet::parse(line, &self.protocol.limits, &mut lease) {
            Packet::One(message) => {
                let id = if let Message::Request(request) = &message {
                    Some(request.id)
                } else {
                    None
                };
                match self.dispatch(message, session, true) {
                    Some(Dispatched::Ready(reply)) => self.send(reply.json),
                    Some(Dispatched::Running(exchange)) => {
                        self.spawn(id, lease, |abort| self.clone().drive(exchange, abort))
                    }
                    None => {}
                }
            }
            Packet::Batch(messages) => {
                if let Err(error) = session.revision.allow_batch() {
                    return self.send(error.reply(None).json);
                }
                let items = messages
                    .into_iter()
                    .filter_map(|message| self.dispatch(message, session, false));
                let items: Vec<_> = items.collect();
                if !items.is_empty() {
                    self.spawn(None, lease, |_| answer_batch(items));
                }
            }
        }
    }

    fn dispatch(
        &self,
        message: Message<'_>,
        session: &mut Session,
        streams: bool,
    ) -> Option<Dispatched> {
        match message {
            Message::Request(request) => {
                let (endpoint, caller) = (&self.protocol.everything, &Caller::local());
                return Some(self.protocol.dispatch(
                    request,
                    Peer {
                        endpoint,
                        caller,
                        http: None,
                        streams,
                        session,
                    },
                ));
            }
            Message::Invalid { id, error } => return Some(error.reply(id).into()),
            Message::Notification { cancels: Some(id) } => self.cancel(id),
            Message::Notification { cancels: None } => {}
            Message::Response { id, outcome } => {
                let id = id.and_then(|id| serde_json::from_str::<String>(id.get()).ok());
                if let Some(asker) = id.and_then(|id| lock(&self.questions).remove(&id)) {
                    // The call may have been cancelled since it asked.
                    let _ = asker.send(outcome);
                }
            }
        }
        None
    }

    /// Even a short call gets a task: one that blocks must not keep a cancellation from being read.
    fn spawn<F: Future<Output = Vec<u8>> + Send + 'static>(
        self: &Arc<Self>,
        id: Option<Id<'_>>,
        lease: Option<Lease>,
        call: impl FnOnce(AbortHandle) -> F,
    ) {
        let permit = self
            .unstarted
            .try_acquire()
            .or_else(|_| self.runtime.block_on(self.unstarted.acquire()));
        permit.expect("never closed").forget();
        let serial = self.serial.fetch_add(1, Relaxed);
        let (abort, registration) = AbortHandle::new_pair();
        lock(&self.calls).insert(
            serial,
            InFlight {
                id: id.map(ToOwned::to_owned),
                abort: abort.clone(),
            },
        );

        let call = call(abort.clone());
        let connection = self.clone();
        self.runtime.spawn(async move {
            connection.unstarted.add_permits(1);
            if let Ok(reply) = Abortable::new(call, registration).await
                && !abort.is_aborted()
            {
                connection.send(reply);
            }
            lock(&connection.calls).remove(&serial);
            drop(lease);
        });
    }

    async fn drive(self: Arc<Self>, mut exchange: Exchange, abort: AbortHandle) -> Vec<u8> {
        loop {
            match exchange.next().await {
                // An abort takes hold only at a pause, and a busy function's frames come without one.
                _ if abort.is_aborted() => return Vec::new(),
                Frame::Notification(json) => self.send(json),
                Frame::Reply(reply) => return reply.json,
                Frame::Questions { requests, state } => {
                    let resumed = match Box::pin(self.ask(requests)).await {
                        Ok(responses) => exchange.resume(&self.protocol.pipeline, state, responses),
                        Err(why) => Err(exchange.give_up(&why)),
                    };
                    match resumed {
                        Ok(next_round) => exchange = next_round,
                        Err(reply) => return reply.json,
                    }
                }
            }
        }
    }

    /// Asks the 2025 way: each question is a request of the server's own.
    async fn ask(&self, requests: Map<String, Value>) -> Result<Map<String, Value>, String> {
        let mut responses = Map::new();
        for (key, request) in requests {
            let id = format!("question-{}", self.serial.fetch_add(1, Relaxed));
            let (asker, answer) = oneshot::channel();
            {
                let mut questions = lock(&self.questions);
                questions.retain(|_, asker| !asker.is_closed());
                if !self.is_closed() {
                    questions.insert(id.clone(), asker);
                } else {
                    drop(asker);
                }
            }
            let request = json!({ "jsonrpc": "2.0", "id": id, "method": request["method"], "params": request["params"] });
            self.send(request.to_string().into_bytes());
            match timeout(self.protocol.pipeline.sealer.lifetime, answer).await {
                Ok(Ok(Ok(response))) => responses.insert(key, response),
                Ok(Ok(Err(error))) => {
                    return Err(format!(
                        "The client refused the question: {}",
                        error["message"]
                    ));
                }
                Ok(Err(_)) | Err(_) => {
                    return Err("The client did not answer the question.".to_owned());
                }
            };
        }
        Ok(responses)
    }

    fn cancel(&self, id: Id<'_>) {
        let read = |id: &RawValue| serde_json::from_str::<Value>(id.get()).ok();
        let wanted = read(id);
        for call in lock(&self.calls).values() {
            if call.id.as_deref().is_some_and(|id| read(id) == wanted) {
                call.abort.abort();
            }
        }
    }

    pub fn send(&self, mut message: Vec<u8>) {
        message.push(b'\n');
        if lock(&self.output).write_all(&message).is_err() {
            self.close();
        }
    }

    pub fn close(&self) {
        self.closed.send_replace(true);
        lock(&self.questions).clear();
    }

    pub fn is_closed(&self) -> bool {
        *self.closed.borrow()
    }

    pub async fn closed(&self) {
        let _ = self.closed.subscribe().wait_for(|closed| *closed).await;
    }

    pub async fn idle(&self) {
        while !lock(&self.calls).is_empty() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    /// Tells the client which calls will get no result, unless it has stopped reading.
    pub async fn abandon_calls(self: Arc<Self>) {
        let tell = tokio::task::spawn_blocking(move || {
            let calls = std::mem::take(&mut *lock(&self.calls));
            for call in calls.into_values().filter(|call| !call.abort.is_aborted()) {
                call.abort.abort();
                let why =
                    "The server shut down before the call finished (MCP_SHUTDOWN_TIMEOUT_SECS).";
                self.send(RpcError::internal(why).reply(call.id.as_deref()).json);
            }
        });
        let _ = timeout(Duration::from_millis(500), tell).await;
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no user code runs under these locks")
}
