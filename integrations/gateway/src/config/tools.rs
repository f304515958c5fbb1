//! Reads an entry's `tools`, when that is an object. Any key that it does not know is a mistake,
//! since no other client has this form.

use serde_json::{Map, Value};
use toolrack::extension::is_scope;

use super::{
    entry::CALLER_KEY_PLACEHOLDER,
    fields::EntryReader,
    keys::{get, is_same},
};
use crate::{curation::ToolOverride, names};

const KEYS: [&str; 6] = [
    "name",
    "description",
    "read_only",
    "scope",
    "arguments",
    "examples",
];

impl EntryReader<'_> {
    pub(super) fn tool_overrides(&mut self) -> Vec<ToolOverride> {
        let tools = get(self.keys, "tools").and_then(Value::as_object);
        let mut overrides: Vec<ToolOverride> = Vec::new();
        for (key, fields) in tools.into_iter().flatten() {
            let path = format!("tools.{key}");
            let Some(fields) = fields.as_object() else {
                self.refuse::<()>(
                    &path,
                    "must be an object. To leave a tool out, use `exclude`",
                );
                continue;
            };
            let tool = self.tool_override(key, &path, fields);
            if tool.name.is_some() && overrides.iter().any(|other| other.name == tool.name) {
                self.refuse::<()>(&path, "has the same `name` as another tool");
            }
            overrides.push(tool);
        }
        overrides
    }

    fn tool_override(
        &mut self,
        key: &str,
        path: &str,
        fields: &Map<String, Value>,
    ) -> ToolOverride {
        let mut unused = KEYS.to_vec();
        for field in fields.keys() {
            match unused.iter().position(|known| is_same(field, known)) {
                Some(index) => _ = unused.remove(index),
                None => {
                    let why = format!(
                        "is not a key, or repeats one. A tool takes {}",
                        KEYS.join(", ")
                    );
                    self.refuse::<()>(&format!("{path}.{field}"), &why);
                }
            }
        }
        let mut text = |field: &str, is_valid: fn(&str) -> bool, why: &str| {
            let path = format!("{path}.{field}");
            let value = get(fields, field)?;
            let text = self.scalar(&path, value)?.trim().to_owned();
            // `"scope": false` must not become a scope named "false".
            let is_valid = is_valid(&text) && (value.is_string() || field == "read_only");
            is_valid.then_some(text).or_else(|| self.refuse(&path, why))
        };
        let is_flag = |text: &str| text.to_lowercase().parse::<bool>().is_ok();
        let name_rule = "must be a letter, then at most 63 letters, digits, `_` or `-`";
        ToolOverride {
            key: key.to_owned(),
            name: text("name", names::is_legal, name_rule),
            description: text("description", |it| !it.is_empty(), "must be some text"),
            is_read_only: text("read_only", is_flag, "must be true or false")
                .map(|flag| flag.eq_ignore_ascii_case("true")),
            scope: text("scope", is_scope, "must be one scope, without spaces"),
            arguments: self
                .pinned_arguments(&format!("{path}.arguments"), get(fields, "arguments")),
            examples: get(fields, "examples").cloned().unwrap_or_default(),
        }
    }

    fn pinned_arguments(&mut self, path: &str, arguments: Option<&Value>) -> Map<String, Value> {
        let mut arguments = match arguments {
            None => Map::new(),
            Some(Value::Object(arguments)) => arguments.clone(),
            Some(_) => {
                (self.refuse(path, "must be an object of names and values")).unwrap_or_default()
            }
        };
        for (name, value) in &mut arguments {
            self.fill_in_argument(path, name, value);
        }
        arguments
    }

    fn fill_in_argument(&mut self, path: &str, name: &str, value: &mut Value) {
        match value {
            Value::String(text) => {
                *text = self.filled_in("arguments", text).unwrap_or_default();
                self.secrets.record(name, text);
                if text.contains(CALLER_KEY_PLACEHOLDER) {
                    self.refuse::<()>(path, "cannot hold `${caller.key}`");
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.fill_in_argument(path, name, item);
                }
            }
            Value::Object(fields) => {
                for (name, field) in fields {
                    self.fill_in_argument(path, name, field);
                }
            }
            _ => {}
        }
    }
}
