//! Reads and rewrites an [`Output`] of any kind, for middleware.

use std::mem::take;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Number, Value, json};

use super::{Content, Output, ToolError, output::Payload};

type Change<'a> = &'a mut dyn FnMut(String) -> String;

/// The fields of a verbatim result whose strings belong to MCP or are binary, and are not text.
const NOT_TEXT: [&str; 7] = [
    "audience",
    "blob",
    "data",
    "lastModified",
    "mimeType",
    "role",
    "type",
];

impl Output {
    /// All of the result, under MCP's keys: `content`, and `structuredContent` if it is typed, or
    /// else a prompt's `messages` or a binary resource's `blob`. Data is as the function returned
    /// it, and not yet wrapped. [`verbatim`](Self::verbatim) makes a tool's result of this again.
    ///
    /// It fails for data that a [`Value`] cannot hold: an integer beyond 64 bits, or more than 128
    /// levels.
    ///
    /// ```
    /// # use toolrack::{Json, ToolOutput};
    /// let whole = ("Twelve are left.", Json(12)).into_output().unwrap().to_json().unwrap();
    /// assert_eq!(whole["content"][0]["text"], "Twelve are left.");
    /// assert_eq!(whole["structuredContent"], 12);
    /// ```
    pub fn to_json(&self) -> Result<Map<String, Value>, ToolError> {
        let one_block = |text: &str| json!([Content::from(text)]);
        let (key, value) = match &self.0 {
            Payload::Text(text) | Payload::Json(text) | Payload::Page(text) => {
                ("content", one_block(text))
            }
            Payload::Content(blocks) => ("content", json!(blocks)),
            Payload::ContentAndJson(both) => ("content", json!(both.0)),
            Payload::Messages(messages) => ("messages", json!(messages)),
            Payload::Bytes(bytes) => ("blob", BASE64_STANDARD.encode(bytes).into()),
            Payload::Verbatim(result) => return Ok(Map::clone(result)),
            Payload::InputRequired(_) | Payload::Raw(..) => return Ok(Map::new()),
        };
        let mut whole = Map::new();
        whole.insert(key.to_owned(), value);
        let json = match &self.0 {
            Payload::Json(json) | Payload::Page(json) => json,
            Payload::ContentAndJson(both) => &both.1,
            _ => return Ok(whole),
        };
        check_integers(json)?;
        whole.insert("structuredContent".to_owned(), serde_json::from_str(json)?);
        Ok(whole)
    }

    /// Passes each text of the result through `change`: text blocks, messages, embedded resources,
    /// links, and each string and key of its data. Numbers and binary data stay as they are. A typed
    /// result must still fit its schema afterwards.
    ///
    /// ```
    /// # use toolrack::{Json, ToolOutput};
    /// let output = Json(["Ask Ada."]).into_output().unwrap();
    /// let output = output.map_text(|text| text.replace("Ada", "[name]"));
    /// assert_eq!(output.text(), Some(r#"["Ask [name]."]"#));
    /// ```
    #[must_use]
    pub fn map_text(mut self, mut change: impl FnMut(String) -> String) -> Self {
        change_payload(&mut self.0, &mut change);
        self
    }

    /// Lets `edit` change the structured data, if there is any. The data must still fit its schema
    /// afterwards. Text that repeats the data as JSON follows the change, and other text does not.
    ///
    /// It fails for data that is nested more than 128 levels deep, and if `edit` changes data that
    /// has an integer beyond 64 bits.
    ///
    /// ```
    /// # use toolrack::{Json, ToolOutput, serde_json::json};
    /// let output = Json(json!({ "card": "4242" })).into_output().unwrap();
    /// let output = output.edit_data(|data| data["card"] = "hidden".into()).unwrap();
    /// assert_eq!(output.text(), Some(r#"{"card":"hidden"}"#));
    /// ```
    pub fn edit_data(mut self, mut edit: impl FnMut(&mut Value)) -> Result<Self, ToolError> {
        edit_payload(&mut self.0, &mut edit)?;
        Ok(self)
    }
}

/// Fails if a [`Value`] would round one of the integers in `json`.
fn check_integers(json: &str) -> Result<(), ToolError> {
    const MIN_WIDE_CHARS: usize = "-9223372036854775809".len();
    let is_rounded = |word: &str| {
        word.len() >= MIN_WIDE_CHARS
            && !word.contains(['.', 'e', 'E'])
            && word.parse::<Number>().is_ok_and(|number| number.is_f64())
    };
    let without_text = change_json(json, &mut |_| String::new());
    let mut words = without_text.split([',', ':', '[', ']', '{', '}']);
    if words.any(|word| is_rounded(word.trim())) {
        return Err(ToolError::internal(
            "the result has an integer beyond 64 bits, which would be rounded; return it as a string",
        ));
    }
    Ok(())
}

fn edit_payload(payload: &mut Payload, edit: &mut dyn FnMut(&mut Value)) -> Result<(), ToolError> {
    let (blocks, json) = match payload {
        Payload::Json(json) | Payload::Page(json) => (&mut [][..], json),
        Payload::ContentAndJson(both) => (&mut both.0[..], &mut both.1),
        Payload::Verbatim(result) => {
            edit_verbatim(result, edit);
            return Ok(());
        }
        _ => return Ok(()),
    };
    let before: Value = serde_json::from_str(json)?;
    let mut after = before.clone();
    edit(&mut after);
    if after != before {
        check_integers(json)?;
        *json = after.to_string();
        for text in blocks.iter_mut().flat_map(Content::texts_mut) {
            replace_copy(text, &before, &after);
        }
    }
    Ok(())
}

fn edit_verbatim(result: &mut Map<String, Value>, edit: &mut dyn FnMut(&mut Value)) {
    let Some(data) = result.get_mut("structuredContent") else {
        return;
    };
    let before = data.clone();
    edit(data);
    let after = data.clone();
    let blocks = result.get_mut("content").and_then(Value::as_array_mut);
    for block in blocks.filter(|_| after != before).into_iter().flatten() {
        if let Some(Value::String(text)) = block.get_mut("text") {
            replace_copy(text, &before, &after);
        }
    }
}

/// Most servers repeat their data as text, where a field that was taken out would still be read.
fn replace_copy(text: &mut String, before: &Value, after: &Value) {
    if serde_json::from_str::<Value>(text).is_ok_and(|copy| copy == *before) {
        *text = after.to_string();
    }
}

fn change_payload(payload: &mut Payload, change: Change<'_>) {
    match payload {
        Payload::Text(text) => *text = change(take(text)),
        Payload::Json(json) | Payload::Page(json) => *json = change_json(json, change),
        Payload::Content(blocks) => {
            for block in blocks {
                change_block(block, change);
            }
        }
        Payload::ContentAndJson(both) => {
            for block in &mut both.0 {
                change_block(block, change);
            }
            both.1 = change_json(&both.1, change);
        }
        Payload::Messages(messages) => {
            for message in messages {
                change_block(&mut message.content, change);
            }
        }
        Payload::Verbatim(result) => change_fields(result, false, change),
        Payload::Bytes(_) | Payload::InputRequired(_) | Payload::Raw(..) => {}
    }
}

fn change_block(block: &mut Content, change: Change<'_>) {
    for text in block.texts_mut() {
        *text = change(take(text));
    }
}

/// Changes the strings of JSON without parsing the rest, so that numbers keep every digit.
pub(crate) fn change_json(mut json: &str, change: Change<'_>) -> String {
    let mut changed = String::with_capacity(json.len());
    while let Some(start) = json.find('"') {
        changed += &json[..start];
        json = &json[start..];
        let mut strings = serde_json::Deserializer::from_str(json).into_iter::<String>();
        let Some(Ok(text)) = strings.next() else {
            // Nothing that `change` has not seen may be passed on.
            return "null".to_owned();
        };
        changed += &Value::from(change(text)).to_string();
        json = &json[strings.byte_offset()..];
    }
    changed + json
}

/// `is_data` says that the fields are a function's own, so that their names are text too.
fn change_fields(fields: &mut Map<String, Value>, is_data: bool, change: Change<'_>) {
    for (key, mut value) in take(fields) {
        if is_data || !NOT_TEXT.contains(&key.as_str()) {
            let holds_data = is_data || key == "structuredContent" || key == "_meta";
            change_value(&mut value, holds_data, change);
        }
        fields.insert(if is_data { change(key) } else { key }, value);
    }
}

fn change_value(value: &mut Value, is_data: bool, change: Change<'_>) {
    match value {
        Value::String(text) => *text = change(take(text)),
        Value::Array(items) => {
            for item in items {
                change_value(item, is_data, change);
            }
        }
        Value::Object(fields) => change_fields(fields, is_data, change),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
