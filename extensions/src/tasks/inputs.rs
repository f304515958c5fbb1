//! What a later round starts from. Each piece is written once, as an attachment of the record, and
//! the pieces are merged in their order when a round needs them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Inputs {
    #[serde(skip_serializing_if = "Value::is_null")]
    pub arguments: Value,
    /// The answers and finished steps so far, or null.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub history: Value,
    /// The answers to the last round's questions.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub responses: Map<String, Value>,
}

impl Inputs {
    pub fn new(arguments: Value, history: Value) -> Self {
        Self {
            arguments,
            history,
            responses: Map::new(),
        }
    }

    /// As [`new`](Self::new) and then [`to_json`](Self::to_json), without a copy of the arguments.
    pub fn first(arguments: &Value, history: &Value) -> Arc<[u8]> {
        let json = format!(r#"{{"arguments":{arguments},"history":{history}}}"#);
        json.into_bytes().into()
    }

    pub fn to_json(&self) -> Arc<[u8]> {
        serde_json::to_vec(self).expect("JSON values").into()
    }

    /// The keys of the finished steps.
    pub fn steps(&self) -> impl Iterator<Item = &String> {
        self.history["steps"]
            .as_object()
            .into_iter()
            .flat_map(Map::keys)
    }

    pub fn merge(&mut self, later: Self) {
        if !later.arguments.is_null() {
            self.arguments = later.arguments;
        }
        if let Value::Object(history) = later.history {
            // A round that has asked has the earlier responses among its answers.
            if history.contains_key("asked") {
                self.responses.clear();
            }
            for (name, value) in history {
                match (&mut self.history[&name], value) {
                    (Value::Object(steps), Value::Object(more)) if name == "steps" => {
                        steps.extend(more);
                    }
                    (earlier, value) => *earlier = value,
                }
            }
        }
        self.responses.extend(later.responses);
    }
}
