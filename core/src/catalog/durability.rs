//! What `task`, `resume` and `at_most_once` change in a tool's spec.

use std::{sync::Arc, time::Duration};

use serde_json::json;

use super::spec::Spec;

/// The argument of an `at_most_once` tool that tells a repeat from a new call.
pub const IDEMPOTENCY_KEY: &str = "idempotency_key";

const TASK_TIMEOUT: Duration = Duration::from_secs(60 * 60);

/// A model that is told to make every key differ does so on its retries too.
const ABOUT_THE_KEY: &str = "A name that you make up for this one action, such as a UUID. If you retry the action, send the same key and arguments: it will not be done twice.";

impl Spec {
    pub(super) fn check_durability(&self) -> Result<(), String> {
        let options = self.durability;
        if options.resume && !options.task {
            return Err("only a `task` can `resume`".to_owned());
        }
        if options.resume && options.at_most_once {
            return Err("it cannot both `resume` and run `at_most_once`".to_owned());
        }
        let is_required_text = self.requires_argument(IDEMPOTENCY_KEY)
            && self.input_schema()["properties"][IDEMPOTENCY_KEY]["type"] == "string";
        match options.at_most_once && self.input.declares(IDEMPOTENCY_KEY) && !is_required_text {
            true => Err(format!(
                "its own `{IDEMPOTENCY_KEY}` must be a required string"
            )),
            false => Ok(()),
        }
    }

    /// The option for which it cannot be served without a store.
    pub(super) fn needs_a_store(&self) -> Option<&'static str> {
        let required = self
            .durability
            .is_task_required
            .then_some(r#"task = "required""#);
        required.or(self.durability.at_most_once.then_some("at_most_once"))
    }

    pub(super) fn apply_durability(&mut self) {
        if self.durability.task && !self.notes.has_own_timeout {
            self.timeout = TASK_TIMEOUT;
        }
        if !self.durability.at_most_once {
            return;
        }
        if !self.is_read_only() {
            self.hints.idempotent.get_or_insert(true);
        }
        if !self.input.declares(IDEMPOTENCY_KEY) {
            let key = json!({ "type": "string", "minLength": 1, "maxLength": 255, "description": ABOUT_THE_KEY });
            self.input = Arc::new(self.input.with_required(IDEMPOTENCY_KEY, &key));
            self.durability.adds_key = true;
        }
    }
}
