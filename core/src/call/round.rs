//! One run of a function that asks questions: the answers so far, and what is still open.

use std::collections::{HashMap, HashSet};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::{
    invocation::{InputChannel, Invocation},
    questions::PendingInput,
    state_cipher::StateCipher,
};
use crate::{
    api::{
        ToolError,
        capabilities::Capability,
        ctx::{AcceptAnswer, InputRequest},
        error::MissingRequirement,
        output::{CallResult, Payload, Questions},
    },
    wire::RpcError,
};

/// A call ends after this many rounds, since its question may differ each time, or never be
/// answered properly.
const MAX_ROUNDS: u32 = 32;

/// What a round starts from, if it is not the first.
pub struct Resumption {
    /// Where the earlier rounds' answers and steps are.
    pub from: ResumeFrom,
    /// The answers to the last round's questions, by key.
    pub responses: Map<String, Value>,
}

/// Where the history of a call's earlier rounds is.
pub enum ResumeFrom {
    /// The client has sent answers and no state.
    Start,
    /// The `requestState` that a client has carried.
    Sealed(String),
    /// A history that has stayed on the server.
    History(Value),
}

/// The answers and finished steps of the rounds so far.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct History {
    rounds: u32,
    /// The id of each question that was last sent, by its key on the wire.
    asked: HashMap<String, String>,
    /// By question id.
    answers: Map<String, Value>,
    steps: Map<String, Value>,
}

/// The questions and `once` steps of the round that is running.
#[derive(Default)]
pub(super) struct Round {
    history: History,
    /// By key, the answers that came without a `requestState`. Nothing shows which question the
    /// user saw.
    responses_without_state: Map<String, Value>,
    times_asked: HashMap<String, u32>,
    steps_reached: HashSet<String>,
    running_steps: usize,
    open: Map<String, Value>,
    stopped: Option<Result<Capability, ToolError>>,
}

impl Round {
    pub fn resume(
        mut resumption: Resumption,
        call: &Invocation,
        cipher: &StateCipher,
    ) -> Result<Self, RpcError> {
        let history = match resumption.from {
            ResumeFrom::Start => {
                return Ok(Self {
                    responses_without_state: resumption.responses,
                    ..Self::default()
                });
            }
            ResumeFrom::Sealed(state) => cipher
                .open(&state, &call.identity())
                .map_err(RpcError::invalid_params)?,
            ResumeFrom::History(history) => history,
        };
        let mut history: History = serde_json::from_value(history).map_err(|_| {
            RpcError::invalid_params("The state of the call's earlier rounds cannot be read.")
        })?;
        for (key, id) in history.asked.drain() {
            if let Some(response) = resumption.responses.remove(&key) {
                history.answers.insert(id, response);
            }
        }
        Ok(Self {
            history,
            ..Self::default()
        })
    }

    pub fn answer(
        &mut self,
        key: Option<&str>,
        question: &InputRequest,
        supported: bool,
        accept: AcceptAnswer<'_>,
    ) {
        let pending = match PendingInput::new(question) {
            Ok(pending) => pending,
            Err(error) => return self.stopped = Some(Err(error)),
        };
        let id = self.identify(key, &pending.request);
        let key = key.unwrap_or(&id).to_owned();
        let remembered = self.history.answers.remove(&id);
        let mut why_unfit = String::new();
        if let Some(response) = remembered.or_else(|| self.responses_without_state.remove(&key)) {
            let Err(why) = pending.read(&response).and_then(accept) else {
                self.history.answers.insert(id, response);
                return;
            };
            why_unfit = why;
        }
        if !supported {
            self.stopped = Some(Ok(question.capability()));
        } else if !self.open.contains_key(&key) {
            self.history.asked.insert(key.clone(), id);
            self.open.insert(key, pending.repeated(&why_unfit));
        }
    }

    /// The id of a question: a digest of its exact words, and a count of how often they have been
    /// asked in this round. An answer is used only for the question with the same id.
    fn identify(&mut self, key: Option<&str>, request: &Value) -> String {
        let digest = Sha256::digest(format!("{key:?}{request}"));
        let digest = BASE64_URL_SAFE_NO_PAD.encode(&digest[..15]);
        let times = self.times_asked.entry(digest.clone()).or_default();
        *times += 1;
        format!("{digest}-{times}")
    }

    pub fn recall(&mut self, key: &str) -> Result<Option<Value>, ToolError> {
        if !self.steps_reached.insert(key.to_owned()) {
            return Err(ToolError::internal(format!(
                "two `once` steps have the key {key:?}"
            )));
        }
        Ok(self.history.steps.get(key).cloned())
    }

    pub fn remember(&mut self, key: &str, value: Value) {
        self.history.steps.insert(key.to_owned(), value);
    }

    pub fn history(&self) -> Value {
        json!(self.history)
    }

    /// Adds the finished steps of a stored [`history`](Self::history).
    pub fn adopt_steps(&mut self, history: &Value) {
        if let Ok(stored) = History::deserialize(history) {
            self.history.steps.extend(stored.steps);
        }
    }

    pub fn count_step(&mut self, running: bool) {
        self.running_steps = if running {
            self.running_steps + 1
        } else {
            self.running_steps.saturating_sub(1)
        };
    }

    pub fn is_interrupted(&self) -> bool {
        self.running_steps == 0 && (self.stopped.is_some() || !self.open.is_empty())
    }

    pub fn end(mut self, call: &Invocation) -> CallResult {
        if let Some(stopped) = self.stopped {
            return Err(cannot_ask(stopped?, call));
        }
        self.history.rounds += 1;
        if self.history.rounds > MAX_ROUNDS {
            let message = format!("The call was still asking questions after {MAX_ROUNDS} rounds.");
            return Err(ToolError::new("TOO_MANY_ROUNDS", message));
        }
        let questions = Questions {
            history: self.history(),
            requests: self.open,
        };
        Ok(Payload::InputRequired(Box::new(questions)).into())
    }
}

fn cannot_ask(capability: Capability, call: &Invocation) -> ToolError {
    let purpose = match capability {
        Capability::Form => "ask the user a question",
        Capability::Url => "ask the user to open a page",
        Capability::Sampling => "ask the client's model",
        Capability::Roots => "ask for the client's roots",
    };
    let needs = format!("`{}` needs to {purpose}", call.function.name());
    let needed = capability.name();
    let client = &call.client;
    let message = match client.input_channel {
        InputChannel::None(why) => format!("{needs} ({needed}), but {why}."),
        _ if client.http.is_some() && !client.revision.is_modern() => format!(
            "{needs}, but the client has not declared the `{needed}` capability in a session. It must send `initialize`, and then the Mcp-Session-Id that it gets."
        ),
        _ => format!("{needs}, but the client has not declared the `{needed}` capability."),
    };
    ToolError::new("CANNOT_ASK", message).with_missing(MissingRequirement::Capability(capability))
}
