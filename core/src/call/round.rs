//! One run of a function that asks questions: the answers so far, and what is still open.

use std::collections::{HashMap, HashSet};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::{
    ending::Ending,
    invocation::{Invocation, Resumption},
    questions::PendingInput,
    seal::StateCipher,
};
use crate::{
    api::{
        ToolError,
        ctx::{AcceptAnswer, Capability, InputRequest},
    },
    wire::results::InputRequired,
};

/// Ends a call whose question differs in every round, or is never answered properly.
const MAX_ROUNDS: u32 = 32;

/// What travels in `requestState`.
#[derive(Default, Serialize, Deserialize)]
struct History {
    rounds: u32,
    /// The id of each question that was last sent, by its key on the wire.
    asked: HashMap<String, String>,
    /// By question id.
    answers: Map<String, Value>,
    steps: Map<String, Value>,
}

#[derive(Default)]
pub(super) struct Round {
    history: History,
    /// Answers that came with no state, by key. Nothing says which question the user saw.
    unprompted: Map<String, Value>,
    times_posed: HashMap<String, u32>,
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
    ) -> Result<Self, &'static str> {
        let Some(sealed) = &resumption.state else {
            return Ok(Self {
                unprompted: resumption.responses,
                ..Self::default()
            });
        };
        let mut history: History = cipher.open(sealed, &binding(call))?;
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
        let posed = match PendingInput::new(question) {
            Ok(posed) => posed,
            Err(error) => return self.stopped = Some(Err(error)),
        };
        let id = self.identify(key, &posed.request);
        let key = key.unwrap_or(&id).to_owned();
        let response = self
            .history
            .answers
            .remove(&id)
            .or_else(|| self.unprompted.remove(&key));
        let misfit = match response
            .as_ref()
            .map(|response| posed.read(response).and_then(accept))
        {
            Some(Ok(())) => {
                return self
                    .history
                    .answers
                    .extend(response.map(|response| (id, response)));
            }
            Some(Err(why)) => why,
            None => String::new(),
        };
        if !supported {
            self.stopped = Some(Ok(question.capability()));
        } else if !self.open.contains_key(&key) {
            self.history.asked.insert(key.clone(), id);
            self.open.insert(key, posed.repeated(&misfit));
        }
    }

    /// An answer belongs to the exact words that were shown, and to one asking of them.
    fn identify(&mut self, key: Option<&str>, request: &Value) -> String {
        let digest = Sha256::digest(format!("{key:?}{request}"));
        let digest = BASE64_URL_SAFE_NO_PAD.encode(&digest[..15]);
        let times = self.times_posed.entry(digest.clone()).or_default();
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

    /// Takes on the finished steps of a stored [`history`](Self::history).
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

    pub fn end(mut self, call: &Invocation, cipher: &StateCipher) -> Result<Ending, ToolError> {
        if let Some(stopped) = self.stopped {
            return stopped.map(Ending::Unsupported);
        }
        self.history.rounds += 1;
        if self.history.rounds > MAX_ROUNDS {
            let message = format!("The call was still asking questions after {MAX_ROUNDS} rounds.");
            return Err(ToolError::new("TOO_MANY_ROUNDS", message));
        }
        Ok(Ending::Questions(Box::new(InputRequired {
            input_requests: self.open,
            request_state: cipher.seal(&self.history, &binding(call)),
        })))
    }
}

/// Binds the state to the caller, the function and its arguments.
pub(super) fn binding(call: &Invocation) -> Vec<u8> {
    let function = &call.function;
    let (owner, noun) = (call.client.caller.owner(), function.primitive().noun());
    let mut bound = json!([owner, noun, function.name(), call.arguments]);
    // A client may order its keys differently, or write 3.0 for 3, when it sends them again.
    function.input.retype(&mut bound[3]);
    bound.sort_all_objects();
    bound.to_string().into_bytes()
}
