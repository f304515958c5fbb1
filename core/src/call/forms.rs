//! A Rust type as the form that a client shows, and the user's answer as that type.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};
use toolrack_schema::Input;

use crate::api::{SchemaFn, ToolError};

/// The field that holds the answer when the form is one value and not a struct.
const SINGLE_VALUE_FIELD: &str = "value";

/// The only string formats that a form may name.
const FORMATS: [&str; 4] = ["email", "uri", "date", "date-time"];

pub(super) struct ElicitationForm {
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
