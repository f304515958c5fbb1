//! Questions and their answers on the wire.

use serde_json::{Map, Value, json};
use toolrack_schema::Input;

use crate::api::{SchemaFn, ToolError, ctx::Question};

/// The field that holds the answer when the form is one value and not a struct.
const LONE_FIELD: &str = "value";

/// The only string formats that a form may name.
const FORM_FORMATS: [&str; 4] = ["email", "uri", "date", "date-time"];

pub(crate) struct Posed {
    /// Its `method` and `params`.
    pub request: Value,
    expects: Expects,
}

enum Expects {
    Form { input: Box<Input>, lone: bool },
    Consent,
    Sample,
    Roots,
}

impl Posed {
    pub fn new(question: &Question) -> Result<Self, ToolError> {
        Ok(match question {
            Question::Form { message, schema } => Self::form(message, *schema)?,
            Question::Page { message, url } => {
                let params = json!({ "mode": "url", "message": message, "url": url });
                Self {
                    request: json!({ "method": "elicitation/create", "params": params }),
                    expects: Expects::Consent,
                }
            }
            Question::Sample(sampling) => {
                let content = json!({ "type": "text", "text": sampling.prompt });
                let mut params = json!({
                    "messages": [{ "role": "user", "content": content }],
                    "maxTokens": sampling.max_tokens,
                });
                if let Some(system) = &sampling.system {
                    params["systemPrompt"] = system.as_str().into();
                }
                let request = json!({ "method": "sampling/createMessage", "params": params });
                Self {
                    request,
                    expects: Expects::Sample,
                }
            }
            Question::Roots => Self {
                request: json!({ "method": "roots/list", "params": {} }),
                expects: Expects::Roots,
            },
        })
    }

    fn form(message: &str, of: SchemaFn) -> Result<Self, ToolError> {
        let input = Box::new(Input::of_type(of).map_err(ToolError::internal)?);
        let lone = input.published()["type"] != "object";
        let (mut fields, required) = if lone {
            (
                Map::from_iter([(LONE_FIELD.to_owned(), input.published().clone())]),
                json!([LONE_FIELD]),
            )
        } else {
            let fields = input.published()["properties"]
                .as_object()
                .cloned()
                .unwrap_or_default();
            (
                fields,
                input
                    .published()
                    .get("required")
                    .cloned()
                    .unwrap_or(json!([])),
            )
        };
        for (name, field) in &mut fields {
            fit_for_a_form(field).ok_or_else(|| ToolError::internal(format!(
                "`{name}` cannot be asked for: a form holds only strings, numbers, booleans, enums and lists of enums"
            )))?;
        }
        let schema = json!({ "type": "object", "properties": fields, "required": required });
        let params = json!({ "message": message, "requestedSchema": schema });
        Ok(Self {
            request: json!({ "method": "elicitation/create", "params": params }),
            expects: Expects::Form { input, lone },
        })
    }

    /// The response as the value that the function awaits, or `None` if it must be asked again.
    pub fn read(&self, response: &Value) -> Option<Value> {
        match &self.expects {
            Expects::Form { input, lone } => {
                let action = response.get("action")?;
                if action != "accept" {
                    return Some(json!({ "action": action }));
                }
                let mut fields = response["content"].as_object().cloned().unwrap_or_default();
                let mut content = if *lone {
                    fields.remove(LONE_FIELD)?
                } else {
                    // The user could do nothing about a field that the client added.
                    fields.retain(|name, _| input.published()["properties"].get(name).is_some());
                    fields.into()
                };
                input.check(&mut content).ok()?;
                input.retype(&mut content);
                Some(json!({ "action": action, "content": content }))
            }
            Expects::Consent => Some(json!({ "action": response.get("action")?, "content": null })),
            Expects::Sample => {
                let content = response.get("content")?;
                let blocks = content
                    .as_array()
                    .map_or(std::slice::from_ref(content), Vec::as_slice);
                Some(
                    blocks
                        .iter()
                        .filter_map(|block| block["text"].as_str())
                        .collect::<String>()
                        .into(),
                )
            }
            Expects::Roots => response.get("roots").cloned(),
        }
    }
}

/// Drops what clients refuse in a form. The full schema is still enforced on the answer.
fn fit_for_a_form(field: &mut Value) -> Option<()> {
    let is_choice_list = field["items"]["enum"].is_array();
    let field = field.as_object_mut()?;
    field.retain(|key, value| match key.as_str() {
        "format" => FORM_FORMATS.iter().any(|format| value == format),
        "default" => !value.is_null(),
        _ => true,
    });
    match field.get("type")?.as_str()? {
        "string" | "number" | "integer" | "boolean" => Some(()),
        "array" => is_choice_list.then_some(()),
        _ => None,
    }
}
