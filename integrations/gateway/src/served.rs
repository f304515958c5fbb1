//! The definitions that one entry serves, and how it publishes a change to the server.

use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch;
use toolrack::{Definition, Notifier};

use crate::config::Entry;

#[derive(Clone, Default)]
pub(crate) struct Served {
    pub instructions: String,
    pub items: Vec<Item>,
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

    pub async fn publish(&self, served: Served) {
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
        (self.served).send_modify(|served| _ = served.get_or_insert_default());
        tokio::time::sleep(pause).await;
    }
}
