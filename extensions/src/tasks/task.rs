//! The record of a call, as it is stored and as clients see it.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use toolrack_core::{
    Spec,
    platform::now,
    store::StoreError,
    unstable::{CallerSnapshot, InputCapabilities, Invocation},
    util::random,
};

use super::{
    channel::Progress,
    end::StoredEnd,
    wire::{Status, TaskDelivery, TaskFields, delivery},
};

/// A record of a later format is refused and left unchanged.
const FORMAT: u32 = 1;
const POLL_INTERVAL_MS: u32 = 1000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    format: u32,
    pub(super) id: String,
    pub(super) domain: String,
    pub(super) tool: String,
    pub(super) scope: Option<String>,
    /// Only a call with an idempotency key has one.
    pub(super) arguments_digest: Option<String>,
    /// Whether a client has its id or its key, and so can ask for it later.
    pub(super) is_known: bool,
    created_ms: u64,
    updated_ms: u64,
    expires_ms: u64,
    pub(super) progress: Option<Progress>,
    /// Until it has ended.
    pub(super) work: Option<PendingWork>,
    pub(super) end: Option<StoredEnd>,
    /// Whether its function was stopped, so that nobody knows what it had done.
    #[serde(rename = "was_cut")]
    pub(super) was_interrupted: bool,
}

/// What a later round needs. It holds no credential.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PendingWork {
    pub caller: CallerSnapshot,
    pub capabilities: InputCapabilities,
    pub trace: Option<(String, String)>,
    /// Null unless it is a task: otherwise the client sends them for each round.
    pub arguments: Value,
    pub signature: String,
    pub timeout: Duration,
    /// The answers and finished steps so far.
    pub history: Value,
    pub has_steps: bool,
    /// The open questions, each under `{round}.{key}`, since a task never uses a key twice.
    pub questions: Map<String, Value>,
    pub responses: Map<String, Value>,
    pub rounds: u32,
    pub resumes: bool,
    pub restarts: u32,
    /// Whether its last process shut down in good order, which counts as no restart.
    pub was_handed_over: bool,
}

impl Task {
    pub(super) fn new(call: &Invocation, key: Option<&str>, history: Value) -> Self {
        let function = &call.function;
        let client = &call.client;
        let now = now_ms();
        let work = PendingWork {
            caller: CallerSnapshot::of(&client.caller),
            capabilities: client.capabilities,
            trace: client.trace.clone(),
            arguments: if function.is_task() {
                call.arguments.clone()
            } else {
                Value::Null
            },
            signature: signature_of(function),
            timeout: function.timeout(),
            history,
            has_steps: false,
            questions: Map::new(),
            responses: Map::new(),
            rounds: 0,
            resumes: function.options().resume,
            restarts: 0,
            was_handed_over: false,
        };
        Self {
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
            progress: None,
            work: Some(work),
            end: None,
            was_interrupted: false,
        }
    }

    pub(super) fn read(bytes: &[u8]) -> Result<Self, StoreError> {
        let mut json =
            serde_json::Deserializer::from_str(std::str::from_utf8(bytes).unwrap_or_default());
        // The arguments have been checked against the configured depth.
        json.disable_recursion_limit();
        (Self::deserialize(&mut json).ok())
            .filter(|task| task.format == FORMAT)
            .ok_or_else(|| {
                StoreError::new("a task was stored in a format that this version cannot read")
            })
    }

    /// The bytes to store now, for `ttl`.
    pub(super) fn write(&mut self, ttl: Duration) -> Vec<u8> {
        self.updated_ms = now_ms().max(self.created_ms);
        self.expires_ms = self.updated_ms + ttl.as_millis() as u64;
        serde_json::to_vec(self).expect("a record is JSON")
    }

    pub(super) fn has_key(&self) -> bool {
        self.arguments_digest.is_some()
    }

    pub(super) fn questions(&self) -> Option<&Map<String, Value>> {
        Some(&self.work.as_ref()?.questions).filter(|questions| !questions.is_empty())
    }

    /// Records the end, and erases the arguments, the caller, the answers and the steps.
    pub(super) fn finish(&mut self, end: StoredEnd, was_interrupted: bool) {
        self.work = None;
        self.progress = None;
        self.end = Some(end);
        self.was_interrupted = was_interrupted;
    }

    pub fn status(&self) -> Status {
        match &self.end {
            Some(StoredEnd::Done { .. } | StoredEnd::Error(_)) => Status::Completed,
            Some(StoredEnd::Fault(_)) => Status::Failed,
            Some(StoredEnd::Cancelled) => Status::Cancelled,
            None if self.questions().is_some() => Status::InputRequired,
            None => Status::Working,
        }
    }

    fn status_message(&self) -> Option<String> {
        if let Some(StoredEnd::Fault(error)) = &self.end {
            return Some(error.message.clone());
        }
        let Progress {
            done,
            total,
            message,
        } = self.progress.as_ref()?;
        let count = total.map_or_else(|| done.to_string(), |total| format!("{done} of {total}"));
        Some(if message.is_empty() {
            count
        } else {
            format!("{message} ({count})")
        })
    }

    /// What the call that created it gives.
    pub(super) fn summary(&self) -> TaskFields {
        let date = |ms| {
            let time = SystemTime::UNIX_EPOCH + Duration::from_millis(ms);
            humantime::format_rfc3339_millis(time).to_string()
        };
        TaskFields {
            task_id: self.id.clone(),
            status: self.status(),
            status_message: self.status_message(),
            created_at: date(self.created_ms),
            last_updated_at: date(self.updated_ms),
            ttl_ms: self.expires_ms - self.created_ms,
            poll_interval_ms: POLL_INTERVAL_MS,
            input_requests: None,
            result: None,
            error: None,
        }
    }

    /// What `tasks/get` gives.
    pub fn details(&self) -> TaskFields {
        TaskFields {
            input_requests: self.questions().cloned(),
            result: self.end.as_ref().and_then(StoredEnd::to_wire),
            error: match &self.end {
                Some(StoredEnd::Fault(error)) => {
                    Some(json!({ "code": -32603, "message": error.to_string() }))
                }
                _ => None,
            },
            ..self.summary()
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
    let digest = Sha256::digest(bytes);
    digest[..16]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}
