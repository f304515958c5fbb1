//! Another server's reply to `tools/list`, as the old side of a check.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::{Deserializer, Value};
use toolrack_schema::{Input, Output};

use super::file::{Contract, Entry, Section, TaskSupport};
use crate::server::Manifest;

/// What each annotation means when it is left out.
const DEFAULT_ANNOTATIONS: [(&str, bool); 4] = [
    ("readOnlyHint", false),
    ("destructiveHint", true),
    ("idempotentHint", false),
    ("openWorldHint", true),
];

/// The aliases are the names under which the Python SDK's models dump their fields.
#[derive(Deserialize, PartialEq)]
pub(super) struct ListedTool {
    name: String,
    description: Option<String>,
    #[serde(rename = "inputSchema", alias = "input_schema")]
    input: Value,
    #[serde(rename = "outputSchema", alias = "output_schema")]
    output: Option<Value>,
    #[serde(default)]
    annotations: Value,
    #[serde(default)]
    execution: Value,
}

/// Finds the tools in a bare list, a result, or a whole reply. The reply may be in an event stream,
/// or among the other messages of a session, and a list of several pages is several replies.
pub(super) fn parse(text: &str) -> Result<Vec<ListedTool>> {
    let events: Vec<_> = (text.lines())
        .filter_map(|line| line.strip_prefix("data:"))
        .collect();
    let events = events.join("\n");
    let json = if events.is_empty() { text } else { &events };

    let mut tools = BTreeMap::new();
    let mut has_more = false;
    let mut error = None;
    for message in Deserializer::from_str(json).into_iter::<Value>() {
        let message = message?;
        error = error.or(message["error"]["message"].as_str().map(str::to_owned));
        let result = message.get("result").unwrap_or(&message);
        let Some(page) = result.get("tools").unwrap_or(result).as_array() else {
            continue;
        };
        let cursor = member(result, "nextCursor").as_str();
        has_more = cursor.is_some_and(|cursor| !cursor.is_empty());
        for (index, item) in page.iter().enumerate() {
            let tool = ListedTool::deserialize(item)
                .with_context(|| format!("tool number {}", index + 1))?;
            if tools.get(&tool.name).is_some_and(|twin| *twin != tool) {
                bail!("it has two tools with the name {:?}", tool.name);
            }
            tools.insert(tool.name.clone(), tool);
        }
    }
    if let Some(error) = error.filter(|_| tools.is_empty()) {
        bail!("it holds the error {error:?}");
    }
    ensure!(!tools.is_empty(), "it lists no tool");
    ensure!(
        !has_more,
        "it ends with a `nextCursor`, so tools are missing; add the reply for each further page to the file"
    );
    Ok(tools.into_values().collect())
}

/// The old and the new side, which differ only in what a list of tools can show.
pub(super) fn sides(listed: Vec<ListedTool>, manifest: &Manifest) -> Result<[Contract; 2]> {
    let mut new = Contract::of(manifest).into_tools();
    for tool in manifest.tools() {
        let entry = new.get_mut(tool.name()).expect("each tool has an entry");
        entry.description = tool.description_with_examples();
        entry.annotations = effective(|hint| entry.annotations.get(hint).copied());
    }
    let mut old = Section::new();
    for tool in listed {
        let name = tool.name.clone();
        let entry = tool.into_entry(new.get(&name));
        old.insert(
            name.clone(),
            entry.with_context(|| format!("tool {name:?}"))?,
        );
    }
    Ok([old, new].map(Contract::of_tools))
}

impl ListedTool {
    /// What no list shows, such as a route or a scope, is taken from `successor`.
    fn into_entry(self, successor: Option<&Entry>) -> Result<Entry> {
        let mut entry = successor.cloned().unwrap_or_default();
        entry.description = self.description.unwrap_or_default();
        entry.annotations = effective(|hint| member(&self.annotations, hint).as_bool());
        entry.task = TaskSupport::deserialize(member(&self.execution, "taskSupport")).ok();
        // Each SDK spells `Option<u32>` or a nested struct in its own way, so the old schemas are
        // rewritten as ours are. A hand-written one that was carried over is left as it is.
        if entry.input != self.input {
            let input = Input::portable(respelled(self.input)?).map_err(|why| anyhow!(why))?;
            entry.input = input.published().clone();
        }
        if entry.output != self.output {
            entry.output = self.output.map(portable_output).transpose()?;
        }
        Ok(entry)
    }
}

/// The old server sent a result that is not an object bare, so its schema does not get our wrapper.
fn portable_output(schema: Value) -> Result<Value> {
    let schema = respelled(schema)?;
    let output = Output::portable(schema.clone()).map_err(|why| anyhow!(why))?;
    if output.is_wrapped() {
        return Ok(schema);
    }
    Ok(output.published().clone())
}

/// The member with this name in camel case, or in snake case as the Python SDK dumps it.
fn member<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut members = object.as_object().into_iter().flatten();
    let found = members.find(|(key, _)| key.replace('_', "").eq_ignore_ascii_case(name));
    found.map_or(&Value::Null, |(_, value)| value)
}

/// The value that a client takes each annotation to have.
fn effective(stated: impl Fn(&str) -> Option<bool>) -> BTreeMap<String, bool> {
    let is_read_only = stated("readOnlyHint") == Some(true);
    let value = |(hint, default): (&str, bool)| match hint {
        "destructiveHint" if is_read_only => (hint.to_owned(), false),
        "idempotentHint" if is_read_only => (hint.to_owned(), true),
        _ => (hint.to_owned(), stated(hint).unwrap_or(default)),
    };
    DEFAULT_ANNOTATIONS.map(value).into()
}

/// Checks a schema, and takes out the differences that are only of spelling.
fn respelled(mut schema: Value) -> Result<Value> {
    toolrack_schema::verify(&schema).map_err(|why| anyhow!(why))?;
    if let Value::Object(root) = &mut schema
        && let Some(definitions) = root.shift_remove("definitions")
    {
        root.insert("$defs".to_owned(), definitions);
    }
    respell(&mut schema);
    Ok(schema)
}

/// Points draft-07's references into `$defs`, and drops the title that Pydantic gives each field.
fn respell(schema: &mut Value) {
    let Value::Object(schema) = schema else {
        return;
    };
    schema.shift_remove("title");
    for (keyword, content) in schema {
        match (keyword.as_str(), content) {
            ("$ref", Value::String(target)) => {
                *target = target.replacen("#/definitions/", "#/$defs/", 1);
            }
            ("properties" | "patternProperties" | "$defs", Value::Object(schemas)) => {
                schemas.values_mut().for_each(respell);
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(schemas)) => {
                schemas.iter_mut().for_each(respell);
            }
            ("items" | "additionalProperties" | "not", child) => respell(child),
            _ => {}
        }
    }
}
