//! Questions and their answers on the wire. A Rust type becomes the form that a client shows, and
//! the user's answer becomes that type.

use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};
use toolrack_schema::Input;

use crate::api::{
    Content, Message, SchemaFn, ToolError,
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

/// The field that holds the answer when the form is one value and not a struct.
const SINGLE_VALUE_FIELD: &str = "value";

/// The only string formats that a form may name.
const FORMATS: [&str; 4] = ["email", "uri", "date", "date-time"];

struct ElicitationForm {
    input: Input,
    is_single_value: bool,
}

impl ElicitationForm {
    /// The form for a type, and the `requestedSchema` that is sent to the client.
    pub fn of(ty: SchemaFn) -> Result<(Self, Value), ToolError> {
        let input = Input::of_type(ty).map_err(ToolError::internal)?;
        // The portable schema has merged the variants of each enum, and lost their titles.
        let inline = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
        let original = ty(&mut inline.into_generator()).to_value();
        let mut published = input.published().clone();
        let mut originals = original["properties"].clone();
        let is_single_value = published["type"] != "object";
        if is_single_value {
            let fields = json!({ SINGLE_VALUE_FIELD: published });
            published = json!({ "properties": fields, "required": [SINGLE_VALUE_FIELD] });
            originals = json!({ SINGLE_VALUE_FIELD: original });
        }
        let fields = published["properties"].as_object();
        let mut fields = fields.cloned().unwrap_or_default();
        for (name, field) in &mut fields {
            restrict_to_form(field).ok_or_else(|| ToolError::internal(format!(
                "`{name}` cannot be asked for: a form holds only strings, numbers, booleans, enums and lists of enums"
            )))?;
            add_titles(field, &originals[name]);
        }
        let required = published.get("required").cloned().unwrap_or(json!([]));
        let schema = json!({ "type": "object", "properties": fields, "required": required });
        let form = Self {
            input,
            is_single_value,
        };
        Ok((form, schema))
    }

    /// The form's `content` as its type's JSON, or what is wrong with it.
    pub fn read(&self, content: &Value) -> Result<Value, String> {
        let mut fields = content.as_object().cloned().unwrap_or_default();
        let mut value = if self.is_single_value {
            fields
                .remove(SINGLE_VALUE_FIELD)
                .ok_or("It was left empty.")?
        } else {
            // The user could do nothing about a field that the client added.
            fields.retain(|name, _| self.input.published()["properties"].get(name).is_some());
            fields.into()
        };
        if let Err(problems) = self.input.check(&mut value) {
            let sentences = problems.iter().map(|problem| match problem.path.as_str() {
                "" => format!("It must be {}.", problem.expected),
                field => format!("`{field}` must be {}.", problem.expected),
            });
            return Err(sentences.collect::<Vec<_>>().join(" "));
        }
        self.input.retype(&mut value);
        Ok(value)
    }
}

/// Drops what clients refuse in a form. The full schema is still enforced on the answer.
fn restrict_to_form(field: &mut Value) -> Option<()> {
    let is_choice_list = field["items"]["enum"].is_array();
    let field = field.as_object_mut()?;
    field.retain(|key, value| match key.as_str() {
        "format" => FORMATS.iter().any(|format| value == format),
        "default" => !value.is_null(),
        _ => true,
    });
    match field.get("type")?.as_str()? {
        "string" | "number" | "integer" | "boolean" => Some(()),
        "array" => is_choice_list.then_some(()),
        _ => None,
    }
}

/// Turns a choice, or a list of them, into MCP's titled kind if any of its variants has a title.
fn add_titles(field: &mut Value, original: &Value) {
    let is_list = field["type"] == "array";
    let values = if is_list {
        &field["items"]["enum"]
    } else {
        &field["enum"]
    };
    let titled: Vec<_> = (values.as_array().into_iter().flatten())
        .map(|value| (value, title_of(value, original)))
        .collect();
    if titled.iter().all(|(_, title)| title.is_none()) {
        return;
    }
    let choice = |(value, title): (&Value, Option<&Value>)| json!({ "const": value, "title": title.unwrap_or(value) });
    let choices: Value = titled.into_iter().map(choice).collect();
    if is_list {
        field["items"] = json!({ "anyOf": choices });
    } else if let Value::Object(field) = field {
        field.shift_remove("enum");
        field.insert("oneOf".to_owned(), choices);
    }
}

fn title_of<'a>(value: &Value, schema: &'a Value) -> Option<&'a Value> {
    if schema["const"] == *value {
        return schema.get("title");
    }
    let branches = ["oneOf", "anyOf"]
        .into_iter()
        .filter_map(|union| schema[union].as_array())
        .flatten();
    branches
        .chain(schema.get("items"))
        .find_map(|branch| title_of(value, branch))
}
