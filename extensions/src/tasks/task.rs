//! The status record of a call. It is small: what is large is attached to it.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use toolrack_core::{
    Spec,
    platform::now,
    unstable::{CallerSnapshot, InputCapabilities, Invocation},
    util::random,
};

use super::{
    end::StoredEnd,
    inputs::Inputs,
    wire::{Status, TaskDelivery, delivery},
};

pub(super) const FORMAT: u32 = 2;
/// Arguments and a result of up to this many bytes stay in the record, which saves a row and a read.
const MAX_INLINE_BYTES: usize = 2048;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Task {
    pub format: u32,
    pub id: String,
    pub domain: String,
    pub tool: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// Only a call with an idempotency key has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments_digest: Option<String>,
    /// Whether a client has its id or its key, and so can ask for it later.
    pub is_known: bool,
    pub created_ms: u64,
    pub updated_ms: u64,
    pub expires_ms: u64,
    pub state: State,
}

/// `state` lists the transitions.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum State {
    /// A process holds its lease.
    Running(Work),
    /// It has been cancelled, but its function may still be running.
    Cancelling(Work),
    /// Its process has stopped it in good order, and any other may go on at once.
    HandedOver(Work),
    InputRequired(Work),
    Ended(Ending),
}

/// Identifies one process's hold on one record. It is in the record, so a process can tell whether a
/// write of its own was made although it had no reply.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct RunId(u64);

/// What a later round needs. It holds no credential.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Work {
    #[serde(default)]
    pub run: RunId,
    #[serde(default)]
    pub is_task: bool,
    pub caller: CallerSnapshot,
    pub capabilities: InputCapabilities,
    pub trace: Option<(String, String)>,
    pub signature: String,
    pub timeout: Duration,
    /// The attachments add to these.
    #[serde(default)]
    pub inputs: Inputs,
    /// As of its last question. While it runs, its lease has the latest.
    pub progress: Option<Progress>,
    pub has_steps: bool,
    /// The open questions, each under `{round}.{key}`, since a task never uses a key twice.
    pub questions: Map<String, Value>,
    pub rounds: u32,
    pub resumes: bool,
    pub restarts: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Ending {
    /// `None` if it is the record's attachment.
    pub end: Option<StoredEnd>,
    /// Whether its function was stopped, so that nobody knows what it had done.
    pub was_interrupted: bool,
}

/// What the function last gave to `Ctx::progress`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Progress {
    pub done: usize,
    pub total: Option<usize>,
    pub message: String,
}

/// JSON that is stored beside the record.
pub(super) type Attachment = Arc<[u8]>;

impl RunId {
    pub fn new() -> Self {
        Self(random())
    }
}

impl Ending {
    pub fn new(end: StoredEnd, was_interrupted: bool) -> (Self, Option<Attachment>) {
        let json = serde_json::to_vec(&end).expect("a result is JSON");
        // The record itself must show that a task has failed.
        let is_result = end.rpc_error().is_none();
        let attachment = (is_result && json.len() > MAX_INLINE_BYTES).then(|| json.into());
        let ending = Self {
            end: attachment.is_none().then_some(end),
            was_interrupted,
        };
        (ending, attachment)
    }

    pub fn interrupted(end: StoredEnd) -> Self {
        Self {
            end: Some(end),
            was_interrupted: true,
        }
    }
}

impl Task {
    /// A call that `run` is about to run, and what to attach to its record.
    pub fn new(
        call: &Invocation,
        key: Option<&str>,
        history: Value,
        run: RunId,
    ) -> (Self, Option<Attachment>) {
        let function = &call.function;
        let client = &call.client;
        // The client of any other call sends its inputs for each round.
        let first = function
            .is_task()
            .then(|| Inputs::first(&call.arguments, &history));
        let (inputs, attachment) = match first {
            Some(json) if json.len() > MAX_INLINE_BYTES => (Inputs::default(), Some(json)),
            Some(_) => (Inputs::new(call.arguments.clone(), history), None),
            None => (Inputs::default(), None),
        };
        let work = Work {
            run,
            is_task: function.is_task(),
            caller: CallerSnapshot::of(&client.caller),
            capabilities: client.capabilities,
            trace: client.trace.clone(),
            signature: signature_of(function),
            timeout: function.timeout(),
            inputs,
            progress: None,
            has_steps: false,
            questions: Map::new(),
            rounds: 0,
            resumes: function.options().resume,
            restarts: 0,
        };
        let now = now_ms();
        let task = Self {
            format: FORMAT,
            id: new_id(function.name(), key),
            domain: function.domain().to_owned(),
            tool: function.name().to_owned(),
            scope: function.scope().map(str::to_owned),
            arguments_digest: key.map(|_| digest(call.identity())),
            is_known: key.is_some() || delivery(call) == TaskDelivery::Task,
            created_ms: now,
            updated_ms: now,
            expires_ms: now,
            state: State::Running(work),
        };
        (task, attachment)
    }

    /// Notes that it is being stored now, for `ttl`.
    pub fn stamp(&mut self, ttl: Duration) {
        self.updated_ms = now_ms().max(self.created_ms);
        self.expires_ms = self.updated_ms + ttl.as_millis() as u64;
    }

    pub fn has_key(&self) -> bool {
        self.arguments_digest.is_some()
    }

    /// `None` once it has ended.
    pub fn work(&self) -> Option<&Work> {
        match &self.state {
            State::Running(work)
            | State::Cancelling(work)
            | State::HandedOver(work)
            | State::InputRequired(work) => Some(work),
            State::Ended(_) => None,
        }
    }

    pub fn is_held_by(&self, run: RunId) -> bool {
        matches!(&self.state, State::Running(work) | State::Cancelling(work) if work.run == run)
    }

    pub fn questions(&self) -> Option<&Map<String, Value>> {
        match &self.state {
            State::InputRequired(work) => Some(&work.questions),
            _ => None,
        }
    }

    pub fn status(&self) -> Status {
        match &self.state {
            State::Running(_) | State::Cancelling(_) | State::HandedOver(_) => Status::Working,
            State::InputRequired(_) => Status::InputRequired,
            State::Ended(ending) => match &ending.end {
                Some(end) if end.rpc_error().is_some() => Status::Failed,
                Some(StoredEnd::Cancelled) => Status::Cancelled,
                _ => Status::Completed,
            },
        }
    }
}

fn now_ms() -> u64 {
    now()
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default()
        .as_millis() as u64
}

/// A new task id. With an idempotency key, the part before the dash is the same for every repeat,
/// and finds the record. The rest cannot be guessed.
fn new_id(tool: &str, key: Option<&str>) -> String {
    let secret = format!("{:016x}{:016x}", random(), random());
    match key {
        Some(key) => format!("{}-{secret}", digest(json!([tool, key]).to_string())),
        None => secret,
    }
}

/// A digest of a tool's input schema that changes with its arguments, but not with their
/// descriptions.
pub(super) fn signature_of(tool: &Spec) -> String {
    fn strip(schema: &mut Value) {
        match schema {
            Value::Object(keywords) => {
                keywords.retain(|key, value| key != "description" || !value.is_string());
                keywords.values_mut().for_each(strip);
            }
            Value::Array(items) => items.iter_mut().for_each(strip),
            _ => {}
        }
    }
    let mut schema = tool.input_schema().clone();
    strip(&mut schema);
    schema.sort_all_objects();
    digest(schema.to_string())
}

fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}
