use serde_json::{Value, json};
use toolrack_core::Answer;

use crate::transport::memory::respond;

/// What a function asks the user. See [`Client::on_question`](super::Client::on_question).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Question {
    /// From [`Ctx::ask`](crate::Ctx::ask) or [`Ctx::confirm`](crate::Ctx::confirm). Accept it with
    /// an object of its fields, or with the value of its only field.
    Form {
        /// What to ask.
        message: String,
        /// The JSON Schema of the form, which is an object of simple fields.
        schema: Value,
    },
    /// From [`Ctx::ask_to_open`](crate::Ctx::ask_to_open). Accept it with `true`.
    Url {
        /// Why the user should open the page.
        message: String,
        /// The page.
        url: String,
    },
}

impl Question {
    /// What to show the user.
    pub fn message(&self) -> &str {
        let (Self::Form { message, .. } | Self::Url { message, .. }) = self;
        message
    }

    /// Reads an `elicitation/create` request.
    pub(super) fn of(request: &Value) -> Self {
        let params = &request["params"];
        let text = |key: &str| params[key].as_str().unwrap_or_default().to_owned();
        let message = text("message");
        if params["mode"] == "url" {
            let url = text("url");
            return Self::Url { message, url };
        }
        let schema = params["requestedSchema"].clone();
        Self::Form { message, schema }
    }
}

/// The result of an `elicitation/create` request.
pub(super) fn result_of(request: &Value, answer: Answer<Value>) -> Value {
    match answer {
        Answer::Accepted(value) => respond(request, &value),
        Answer::Declined => json!({ "action": "decline" }),
        Answer::Cancelled => json!({ "action": "cancel" }),
    }
}
