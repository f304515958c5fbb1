//! The definitions that one entry serves, and how it publishes a change to the server.

use std::{collections::HashSet, sync::atomic::Ordering::SeqCst, time::Duration};

use reqwest::Url;
use serde_json::Value;
use tokio::sync::watch;
use toolrack::{Definition, Notifier, Primitive};

use crate::config::Entry;

#[derive(Clone, Default)]
pub(crate) struct Served {
    pub instructions: String,
    pub items: Vec<Item>,
    /// Each way in which the entry's `tools` does not fit the upstream.
    pub mistakes: Vec<String>,
    /// The tools that those mistakes keep from being served.
    pub held_back: Vec<String>,
    /// Why examples in `tools` were left out, fit for the log. Unlike a mistake, that stops nothing.
    pub example_failures: Vec<String>,
    /// Why an MCP server that answers could not list its tools, fit for the log.
    pub tools_failure: Option<String>,
    /// The addresses of an API, which `check` tries.
    pub api_urls: Vec<Url>,
}

#[derive(Clone)]
pub(crate) struct Item {
    pub definition: Definition,
    /// Whether it comes after the other items of every entry.
    pub is_fallback: bool,
}

impl Served {
    /// Adds what can be served, and logs why the rest cannot.
    pub fn add(
        &mut self,
        entry: &Entry,
        name: &str,
        uri: Option<&str>,
        definition: Result<Definition, String>,
    ) {
        match definition.and_then(|definition| definition.check().map(|()| definition)) {
            Ok(definition) => self.items.push(Item {
                definition,
                is_fallback: false,
            }),
            Err(reason) => {
                let reason = entry.log_redactor.redact(reason);
                tracing::warn!(domain = entry.domain, name, uri, reason, "skipped");
            }
        }
    }

    /// Gives a tool the examples that `tools` has for it, and logs why any is left out.
    pub fn add_examples(
        &mut self,
        entry: &Entry,
        own: &str,
        identity: &str,
        tool: &mut Definition,
    ) {
        let Some(overrides) = entry.tool_override(own, identity) else {
            return;
        };
        for reason in overrides.add_examples(tool) {
            let reason = entry.log_redactor.redact(reason);
            tracing::error!(domain = entry.domain, reason, "an example was left out");
            self.example_failures.push(reason);
        }
    }

    /// Notes each key of `tools` that names none of the upstream's tools, which are given by their
    /// own name and identity.
    ///
    /// Such a key may be misspelled, or the upstream may have renamed its tool. If it restricts the
    /// tool, every tool that it could have been meant for is held back.
    pub fn check_overrides(&mut self, entry: &Entry, tools: &[(String, String)]) {
        let mut matched_keys = HashSet::new();
        let mut overridden = HashSet::new();
        for ((own, identity), name) in tools
            .iter()
            .zip(entry.served_tool_names(tools.iter().cloned()))
        {
            let keys = entry.tools.iter().map(|it| &it.key);
            let keys: Vec<_> = keys.filter(|key| *key == own || *key == identity).collect();
            if let [one, other] = keys[..] {
                self.mistakes.push(format!(
                    "`tools` names one operation twice, as `{one}` and as `{other}`"
                ));
                self.hold_back(|served| served == name);
            }
            if !keys.is_empty() {
                overridden.insert(name);
            }
            matched_keys.extend(keys);
        }
        for unmatched in entry
            .tools
            .iter()
            .filter(|it| !matched_keys.contains(&it.key))
        {
            let key = &unmatched.key;
            self.mistakes.push(format!(
                "`tools` names `{key}`, which is no tool of the upstream"
            ));
            if unmatched.restricts() {
                self.hold_back(|name| !overridden.contains(name));
            }
        }
    }

    fn hold_back(&mut self, is_held: impl Fn(&str) -> bool) {
        let held = self.items.extract_if(.., |item| {
            let spec = item.definition.spec();
            spec.primitive() == Primitive::Tool && is_held(spec.name())
        });
        self.held_back
            .extend(held.map(|item| item.definition.spec().name().to_owned()));
    }

    pub fn add_fallback(&mut self, definition: Definition) {
        self.items.push(Item {
            definition,
            is_fallback: true,
        });
    }
}

/// Builds a tool from its input schema. Our validator has no look-around, so if it refuses the
/// schema, the patterns are left for the upstream to enforce.
pub(crate) fn with_usable_schema(
    schema: &Value,
    build: impl Fn(Value) -> Definition,
) -> Definition {
    let definition = build(schema.clone());
    if definition.check().is_ok() {
        return definition;
    }
    let mut schema = schema.clone();
    describe_patterns(&mut schema);
    build(schema)
}

fn describe_patterns(schema: &mut Value) {
    if let Some(pattern) = schema["pattern"].as_str() {
        let before = schema["description"].as_str().unwrap_or_default();
        let description = format!("{before}\n\nMust match `{pattern}`.");
        schema["description"] = description.trim_start().into();
        if let Value::Object(keywords) = schema {
            keywords.shift_remove("pattern");
        }
    }
    match schema {
        Value::Object(keywords) => keywords.values_mut().for_each(describe_patterns),
        Value::Array(schemas) => schemas.iter_mut().for_each(describe_patterns),
        _ => {}
    }
}

/// Lets an entry's background task replace what the entry serves.
pub(crate) struct Publisher {
    served: watch::Sender<Option<Served>>,
    notifier: Notifier,
}

impl Publisher {
    pub fn new(served: watch::Sender<Option<Served>>, notifier: Notifier) -> Self {
        Self { served, notifier }
    }

    pub async fn publish(&self, entry: &Entry, served: Served) {
        for reason in &served.mistakes {
            tracing::error!(
                domain = entry.domain,
                reason,
                "an entry does not fit its upstream"
            );
        }
        self.served.send_replace(Some(served));
        // The server logs a refresh that fails.
        let _ = self.notifier.refresh().await;
    }

    /// Logs why the upstream is unreachable, and lets startup go on without it. It then waits,
    /// twice as long for each of the `failures` in a row.
    pub async fn back_off(&self, entry: &Entry, why: String, failures: u32) {
        let pause = Duration::from_millis(250 << failures.min(7)).min(Duration::from_secs(30));
        let reason = entry.log_redactor.redact(why);
        tracing::warn!(domain = entry.domain, reason, retry_in = ?pause, "upstream unavailable");
        entry.status.set_down(reason);
        (self.served).send_modify(|served| _ = served.get_or_insert_default());
        tokio::time::sleep(pause).await;
        entry.status.restarts.fetch_add(1, SeqCst);
    }
}
