//! What an entry's `tools` says about single tools, and how that changes them.

use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use toolrack::{Ctx, Definition, Handler, Output, Tool, ToolError};
use toolrack_schema::Input;

/// With one of these, an object may have keys that its `properties` does not name.
const OPEN_KEYWORDS: [&str; 7] = [
    "$ref",
    "additionalProperties",
    "allOf",
    "anyOf",
    "if",
    "oneOf",
    "patternProperties",
];

/// The operator's changes to one tool. The default changes nothing.
#[derive(Clone, Default)]
pub(crate) struct ToolOverride {
    /// The upstream's name for the tool, or an operation's route.
    pub key: String,
    pub name: Option<String>,
    pub description: Option<String>,
    pub is_read_only: Option<bool>,
    pub scope: Option<String>,
    pub arguments: Map<String, Value>,
    /// As they were written, or null. They are read with the tool, so that a mistake in one costs
    /// only that one. Every caller sees them, so no `${VARIABLE}` in them is filled in.
    pub examples: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenExample {
    request: String,
    #[serde(default)]
    arguments: Map<String, Value>,
}

impl ToolOverride {
    /// Whether callers could do more with the tool if this were lost.
    pub fn restricts(&self) -> bool {
        self.scope.is_some() || !self.arguments.is_empty() || self.is_read_only == Some(false)
    }

    /// Call it after the entry's own scope has been set, since it may replace that.
    pub fn apply(&self, tool: Tool, domain: &str) -> Tool {
        let tool = tool.name_prefix(&format!("{domain}_"));
        match &self.scope {
            Some(scope) => tool.scope(scope),
            None => tool,
        }
    }

    /// Gives a tool the examples that fit it, and says what is wrong with each of the others. An
    /// upstream may change its schema at any time, and its tool works as well without an example.
    pub fn add_examples(&self, tool: &mut Definition) -> Vec<String> {
        let examples = match &self.examples {
            Value::Null => &[],
            Value::Array(examples) => examples.as_slice(),
            only => std::slice::from_ref(only),
        };
        let mistakes = examples.iter().filter_map(|example| {
            let why = self.add_example(tool, example).err()?;
            Some(format!("in `{}`, {why}", self.key))
        });
        mistakes.collect()
    }

    fn add_example(&self, tool: &mut Definition, example: &Value) -> Result<(), String> {
        let WrittenExample { request, arguments } = WrittenExample::deserialize(example).map_err(
            |_| r#"an example must be like {"request": "Find my notes on tea", "arguments": {"query": "tea"}}"#,
        )?;
        // An open schema would take a pinned argument, and the example would then publish it.
        let pinned = PinnedArguments::new(self.arguments.clone(), tool.spec().input_schema());
        if let Some(name) = arguments.keys().find(|name| pinned.replaces(name)) {
            return Err(format!(
                "its example {request:?} names `{name}`, which is pinned"
            ));
        }
        tool.add_example(&request, arguments.into())
    }

    /// Takes the pinned arguments out of an input schema.
    pub fn pin(&self, schema: &mut Value) -> Result<PinnedArguments, String> {
        let mut pinned = Map::new();
        for (name, value) in &self.arguments {
            pinned.insert(name.clone(), checked(name, value, schema)?);
        }
        if pinned.is_empty() {
            return Ok(PinnedArguments::default());
        }
        if let Some(Value::Object(properties)) = schema.get_mut("properties") {
            properties.retain(|name, _| !pinned.contains_key(name));
        }
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|name| pinned.keys().all(|pinned| name != pinned));
        }
        // The upstream may know a pinned argument under another spelling too.
        if OPEN_KEYWORDS.iter().all(|it| schema.get(it).is_none()) {
            schema["additionalProperties"] = false.into();
        }
        Ok(PinnedArguments::new(pinned, schema))
    }
}

/// A pinned value, repaired as a caller's would be, so that `${LIMIT}` can stand for a number.
fn checked(name: &str, value: &Value, schema: &Value) -> Result<Value, String> {
    let Some(property) = schema["properties"].get(name) else {
        return Err(format!(
            "`tools` pins `{name}`, which is not one of its arguments"
        ));
    };
    let does_not_fit =
        || format!("the value that `tools` pins for `{name}` does not fit its schema");
    if value.is_null() {
        let mut required = schema["required"].as_array().into_iter().flatten();
        let is_required = required.any(|it| it == name);
        return if is_required {
            Err(does_not_fit())
        } else {
            Ok(Value::Null)
        };
    }
    let mut alone = json!({ "type": "object", "properties": { name: property } });
    for keyword in ["$defs", "definitions"] {
        if let Some(definitions) = schema.get(keyword) {
            alone[keyword] = definitions.clone();
        }
    }
    let mut arguments = json!({ name: value });
    // A schema that our validator cannot read is left for the upstream to enforce.
    if let Ok(input) = Input::hand_written(alone) {
        input.check(&mut arguments).map_err(|_| does_not_fit())?;
    }
    Ok(arguments[name].take())
}

/// The values that replace a caller's.
#[derive(Clone, Default)]
pub(crate) struct PinnedArguments {
    /// A null stands for an argument that is never sent.
    pub values: Map<String, Value>,
    /// The arguments that the caller gives, which may differ from a pinned one only in letter case.
    declared: Vec<String>,
}

impl PinnedArguments {
    pub fn new(values: Map<String, Value>, schema: &Value) -> Self {
        let names = schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(Map::keys);
        let declared = names
            .filter(|it| !values.contains_key(*it))
            .cloned()
            .collect();
        Self { values, declared }
    }

    /// Whether the upstream may take an argument of this name for a pinned one.
    fn replaces(&self, name: &str) -> bool {
        self.declared.iter().all(|it| it != name)
            && self.values.keys().any(|it| is_same_name(name, it))
    }

    pub fn add_to(&self, arguments: &mut Value) {
        let Value::Object(arguments) = arguments else {
            return;
        };
        arguments.retain(|given, _| !self.replaces(given));
        let sent = self.values.iter().filter(|(_, value)| !value.is_null());
        arguments.extend(sent.map(|(name, value)| (name.clone(), value.clone())));
    }
}

/// Whether an upstream may take one name for the other. Go's JSON decoder, for one, ignores the
/// letter case of keys, and reads the Kelvin sign as `k`.
pub(crate) fn is_same_name(one: &str, other: &str) -> bool {
    one.to_uppercase().to_lowercase() == other.to_uppercase().to_lowercase()
}

/// A handler that is given the pinned arguments with the caller's.
pub(crate) struct WithPinned<H>(pub PinnedArguments, pub H);

impl<H: Handler> Handler for WithPinned<H> {
    fn call<'a>(
        &'a self,
        ctx: &'a Ctx,
        arguments: &'a Value,
    ) -> BoxFuture<'a, Result<Output, ToolError>> {
        let Self(pinned, handler) = self;
        if pinned.values.is_empty() {
            return handler.call(ctx, arguments);
        }
        let mut arguments = arguments.clone();
        pinned.add_to(&mut arguments);
        Box::pin(async move { handler.call(ctx, &arguments).await })
    }
}
