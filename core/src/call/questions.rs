//! Questions and their answers on the wire.

use std::sync::LazyLock;

use serde_json::{Value, json};
use toolrack_schema::Input;

use super::forms::ElicitationForm;
use crate::api::{
    Content, Message, ToolError,
    ctx::{InputRequest, SamplingRequest},
};

pub struct PendingInput {
    /// Its `method` and `params`.
    pub request: Value,
    expected: ExpectedAnswer,
}

enum ExpectedAnswer {
    Form(Box<ElicitationForm>),
    Consent,
    Sample,
    Roots,
    Anything,
}

impl PendingInput {
    pub fn new(question: &InputRequest) -> Result<Self, ToolError> {
        let (method, params, expected) = match question {
            InputRequest::Form { message, schema } => {
                let (form, schema) = ElicitationForm::of(*schema)?;
                let params = json!({ "message": message, "requestedSchema": schema });
                let expected = ExpectedAnswer::Form(Box::new(form));
                ("elicitation/create", params, expected)
            }
            InputRequest::Url { message, url } => {
                check_url(url)?;
                let params = json!({ "mode": "url", "message": message, "url": url });
                ("elicitation/create", params, ExpectedAnswer::Consent)
            }
            InputRequest::Sample(sampling) => (
                "sampling/createMessage",
                sampling_params(sampling)?,
                ExpectedAnswer::Sample,
            ),
            InputRequest::Roots => ("roots/list", json!({}), ExpectedAnswer::Roots),
            InputRequest::Verbatim(request) => {
                let params = request.get("params").cloned().unwrap_or(json!({}));
                if params["mode"] == "url" {
                    check_url(params["url"].as_str().unwrap_or_default())?;
                }
                match request["method"].as_str() {
                    Some(
                        method @ ("elicitation/create" | "sampling/createMessage" | "roots/list"),
                    ) => (method, params, ExpectedAnswer::Anything),
                    _ => return Err(ToolError::internal("the request is not a question")),
                }
            }
        };
        let request = json!({ "method": method, "params": params });
        Ok(Self { request, expected })
    }

    /// The response as the value that the function awaits. `Err` is what to tell the user when they
    /// are asked again, and may be empty.
    pub fn read(&self, response: &Value) -> Result<Value, String> {
        let part = |name| response.get(name).ok_or_else(String::new);
        Ok(match &self.expected {
            ExpectedAnswer::Form(form) if part("action")? == "accept" => {
                json!({ "action": "accept", "content": form.read(&response["content"])? })
            }
            ExpectedAnswer::Form(_) => json!({ "action": part("action")? }),
            ExpectedAnswer::Consent => json!({ "action": part("action")?, "content": null }),
            ExpectedAnswer::Sample => {
                let content = part("content")?;
                let blocks = content
                    .as_array()
                    .map_or(std::slice::from_ref(content), Vec::as_slice);
                let texts = blocks.iter().filter_map(|block| block["text"].as_str());
                texts.collect::<String>().into()
            }
            ExpectedAnswer::Roots => part("roots")?.clone(),
            ExpectedAnswer::Anything => response.clone(),
        })
    }

    /// The request to send. If the last answer did not fit, its message says `why`.
    pub fn repeated(mut self, why: &str) -> Value {
        if let (ExpectedAnswer::Form(_), Some(Value::String(message))) =
            (&self.expected, self.request.pointer_mut("/params/message"))
            && !why.is_empty()
        {
            *message += &format!("\n\nThe last answer did not fit. {why}");
        }
        self.request
    }
}

/// The address is left out of the error, since it may hold a token.
fn check_url(url: &str) -> Result<(), ToolError> {
    static URL: LazyLock<Input> = LazyLock::new(|| {
        let schema = json!({ "type": "object", "additionalProperties": { "format": "uri" } });
        Input::hand_written(schema).expect("a valid schema")
    });
    if URL.accepts(&json!({ "url": url })) {
        return Ok(());
    }
    Err(ToolError::internal(
        "`ask_to_open` needs a whole URL, with its scheme, and with spaces and other letters percent-encoded",
    ))
}

fn sampling_params(sampling: &SamplingRequest) -> Result<Value, ToolError> {
    let can_be_sampled = |message: &Message| {
        let content = message.content.without_annotations();
        matches!(
            content,
            Content::Text { .. } | Content::Image(_) | Content::Audio(_)
        )
    };
    if sampling.messages.is_empty() || !sampling.messages.iter().all(can_be_sampled) {
        return Err(ToolError::internal(
            "sampling takes one or more messages of text, pictures or sound",
        ));
    }
    let mut params = json!({ "messages": sampling.messages, "maxTokens": sampling.max_tokens });
    if let Some(system) = &sampling.system {
        params["systemPrompt"] = system.as_str().into();
    }
    Ok(params)
}
