//! A tool, prompt or resource as clients see it.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use serde::Serialize;
use serde_json::{Map, Value, json};
use toolrack_schema::{Input, Output};

use super::uri_template::UriTemplate;
use crate::api::{Annotations, Icon};

/// The three things that a function can be in MCP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Primitive {
    /// Something that a model calls.
    Tool,
    /// Messages that a user picks.
    Prompt,
    /// Contents at a URI.
    Resource,
}

impl Primitive {
    #[doc(hidden)]
    pub fn noun(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Prompt => "prompt",
            Self::Resource => "resource",
        }
    }
}

/// What is known of a tool, prompt or resource, whether a macro or a
/// [`Provider`](crate::Provider) made it.
///
/// ```
/// # use toolrack::{Ctx, Tool, serde_json::Value};
/// let tool = Tool::new("shop", "count_teapots", "Counts the teapots.")
///     .read_only()
///     .handler(|_: Ctx, _: Value| async { 12_u32 });
/// assert_eq!(tool.spec().title(), "Count Teapots");
/// assert!(tool.spec().is_read_only() && !tool.spec().is_destructive());
/// ```
#[derive(Clone)]
pub struct Spec {
    pub(crate) primitive: Primitive,
    pub(crate) domain: String,
    pub(crate) name: String,
    pub(crate) title: String,
    pub(crate) description: String,
    #[doc(hidden)]
    pub input: Arc<Input>,
    #[doc(hidden)]
    pub output: Option<Arc<Output>>,
    /// Only a resource has one.
    #[doc(hidden)]
    pub location: Option<Location>,
    pub(crate) embedded: Option<Embedded>,
    #[doc(hidden)]
    pub hints: ToolAnnotations,
    #[doc(hidden)]
    pub durability: Durability,
    pub(crate) deprecated: bool,
    pub(crate) scope: Option<String>,
    pub(crate) timeout: Duration,
    pub(crate) concurrency: Option<usize>,
    /// Once it is served, this takes MCP_MAX_RESULT_CHARS into account.
    pub(crate) max_result: Option<usize>,
    /// Only a built-in tool has one.
    pub(crate) reach: Option<Reach>,
    pub(crate) meta: Option<Value>,
    pub(crate) icons: Vec<Icon>,
    #[doc(hidden)]
    pub notes: AuthorNotes,
}

#[derive(Clone)]
pub struct Location {
    pub uri: String,
    pub template: Arc<UriTemplate>,
    pub mime_type: String,
    pub annotations: Option<Annotations>,
    /// Whether clients may subscribe to it.
    pub changes: bool,
}

/// A resource that is a file in the binary. It is named after that file, not as a function is.
#[derive(Clone)]
pub enum Embedded {
    File,
    /// A `SKILL.md`, with its item in `skills/list`.
    Skill(Value),
}

/// A tool's annotations.
#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub struct ToolAnnotations {
    #[serde(rename = "readOnlyHint", skip_serializing_if = "Option::is_none")]
    pub read_only: Option<bool>,
    #[serde(rename = "destructiveHint", skip_serializing_if = "Option::is_none")]
    pub destructive: Option<bool>,
    #[serde(rename = "idempotentHint", skip_serializing_if = "Option::is_none")]
    pub idempotent: Option<bool>,
    #[serde(rename = "openWorldHint", skip_serializing_if = "Option::is_none")]
    pub open_world: Option<bool>,
}

impl ToolAnnotations {
    /// These, and those that follow from them. The directories of hosted clients want each stated.
    fn with_implied(mut self) -> Self {
        if self.read_only == Some(true) {
            self.destructive.get_or_insert(false);
            self.idempotent.get_or_insert(true);
        }
        if self.destructive == Some(true) {
            self.read_only.get_or_insert(false);
        }
        self
    }
}

/// How a tool's calls outlive their requests.
#[derive(Clone, Copy, Default)]
pub struct Durability {
    pub task: bool,
    pub is_task_required: bool,
    pub resume: bool,
    pub at_most_once: bool,
    /// Whether `idempotency_key` is an argument that the function itself does not take.
    pub adds_key: bool,
}

/// Which endpoint a built-in tool is on, and so whose tools, tasks and results it finds.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Domain,
    Everything,
}

/// What only the function's author is told, by `list`, `lint`, `docs` and startup.
#[derive(Clone, Default)]
pub struct AuthorNotes {
    /// Where it is written, as `file:line`.
    pub source: String,
    /// The settings without which it is disabled.
    pub requires: &'static [&'static str],
    /// Whether its domain's state decides if it is enabled.
    pub has_switch: bool,
    pub has_own_timeout: bool,
    pub has_timeout_from_state: bool,
    /// The `lint` rules that it is excused from.
    pub allow: Vec<String>,
    /// The parameters without a doc comment, if its schema was made from parameters.
    pub undocumented: Option<Vec<&'static str>>,
}

impl Spec {
    /// A function with no arguments, and every option at its default.
    pub(crate) fn new(
        primitive: Primitive,
        domain: String,
        name: String,
        description: String,
    ) -> Self {
        static NO_ARGUMENTS: LazyLock<Arc<Input>> = LazyLock::new(|| {
            Arc::new(Input::of_params(None::<toolrack_schema::Param>).expect("an empty schema"))
        });
        Self {
            primitive,
            domain,
            title: title_case(&name),
            name,
            description,
            input: NO_ARGUMENTS.clone(),
            output: None,
            location: None,
            embedded: None,
            hints: ToolAnnotations::default(),
            durability: Durability::default(),
            deprecated: false,
            scope: None,
            timeout: Duration::from_secs(60),
            concurrency: None,
            max_result: None,
            reach: None,
            meta: None,
            icons: Vec::new(),
            notes: AuthorNotes::default(),
        }
    }

    pub(crate) fn deprecate(&mut self, note: &str) {
        self.deprecated = true;
        self.description = match note {
            "" => format!("[DEPRECATED] {}", self.description),
            note => format!("[DEPRECATED] {note}\n\n{}", self.description),
        };
    }

    /// Whether it is a tool, a prompt or a resource.
    pub fn primitive(&self) -> Primitive {
        self.primitive
    }

    /// The domain that serves it.
    pub fn domain(&self) -> &str {
        &self.domain
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its name for people.
    pub fn title(&self) -> &str {
        &self.title
    }

    /// What the model reads about it.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The JSON Schema of its arguments, as published.
    pub fn input_schema(&self) -> &Value {
        self.input.published()
    }

    /// The JSON Schema of a typed result, as published. A task tool publishes none, since its reply
    /// may be a handle.
    pub fn output_schema(&self) -> Option<&Value> {
        (self.output.as_deref().map(Output::published)).filter(|_| !self.is_task())
    }

    /// Whether it is marked `read_only`. Prompts and resources always are.
    pub fn is_read_only(&self) -> bool {
        self.primitive != Primitive::Tool || self.hints.read_only == Some(true)
    }

    /// Whether it may destroy something. As in MCP, a write may unless it says otherwise.
    pub fn is_destructive(&self) -> bool {
        !self.is_read_only() && self.hints.destructive != Some(false)
    }

    /// Whether it is marked `task`.
    pub fn is_task(&self) -> bool {
        self.durability.task
    }

    /// Whether it is marked `at_most_once`.
    pub fn is_at_most_once(&self) -> bool {
        self.durability.at_most_once
    }

    /// Whether the server itself has added it to an endpoint.
    #[doc(hidden)]
    pub fn is_built_in(&self) -> bool {
        self.reach.is_some()
    }

    /// Whether it has an app or serves one. A host learns that only from the list.
    pub(crate) fn has_ui(&self) -> bool {
        self.meta().is_some_and(|meta| meta["ui"].is_object())
    }

    /// Whether hosts are told to keep it from the model.
    pub(crate) fn is_app_only(&self) -> bool {
        let visibility = (self.meta()).and_then(|meta| meta["ui"]["visibility"].as_array());
        visibility.is_some_and(|shown_to| shown_to.iter().all(|who| who != "model"))
    }

    /// The one domain that a built-in tool's endpoint serves, or `None` for all of them.
    pub(crate) fn reached_domain(&self) -> Option<&str> {
        (self.reach == Some(Reach::Domain)).then_some(self.domain())
    }

    /// Whether it is marked `deprecated`.
    pub fn is_deprecated(&self) -> bool {
        self.deprecated
    }

    /// The scope that a caller needs.
    pub fn scope(&self) -> Option<&str> {
        self.scope.as_deref()
    }

    /// How long one call may run.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// The most calls of it that one process runs at once.
    pub fn concurrency(&self) -> Option<usize> {
        self.concurrency
    }

    /// The most characters of one reply.
    pub fn max_result(&self) -> Option<usize> {
        self.max_result
    }

    /// Its `_meta`.
    pub fn meta(&self) -> Option<&Value> {
        self.meta.as_ref()
    }

    pub(crate) fn sends_updates(&self) -> bool {
        self.location
            .as_ref()
            .is_some_and(|location| location.changes)
    }

    /// Its item in `skills/list`, if it is a skill's `SKILL.md`.
    pub(crate) fn skill(&self) -> Option<&Value> {
        match &self.embedded {
            Some(Embedded::Skill(item)) => Some(item),
            _ => None,
        }
    }

    pub(crate) fn is_template(&self) -> bool {
        (self.location.as_ref()).is_some_and(|location| location.template.has_variables())
    }

    pub(crate) fn requires_argument(&self, name: &str) -> bool {
        let required = self.input_schema()["required"].as_array();
        required.is_some_and(|names| names.iter().any(|required| required == name))
    }

    /// Its item in a list reply.
    #[doc(hidden)]
    pub fn listing(&self) -> Map<String, Value> {
        let mut item = Map::new();
        let mut put = |key: &str, value: Value| item.insert(key.to_owned(), value);
        put("name", self.name().into());
        put("title", self.title().into());
        put("description", self.description().into());
        if let Some(location) = &self.location {
            let key = if self.is_template() {
                "uriTemplate"
            } else {
                "uri"
            };
            put(key, location.uri.as_str().into());
            if !location.mime_type.is_empty() {
                put("mimeType", location.mime_type.as_str().into());
            }
            if let Some(annotations) = &location.annotations {
                put("annotations", json!(annotations));
            }
        } else if self.primitive == Primitive::Prompt {
            put("arguments", self.prompt_arguments());
        } else {
            put("inputSchema", self.input_schema().clone());
            if let Some(output) = self.output_schema() {
                put("outputSchema", output.clone());
            }
            let mut annotations = json!(self.hints.with_implied());
            annotations["title"] = self.title().into();
            put("annotations", annotations);
        }
        if !self.icons.is_empty() {
            put("icons", json!(self.icons));
        }
        if let Some(meta) = &self.meta {
            put("_meta", meta.clone());
        }
        item
    }

    fn prompt_arguments(&self) -> Value {
        let properties = self.input_schema()["properties"].as_object();
        let arguments = properties.into_iter().flatten().map(|(name, schema)| {
            let mut argument = json!({ "name": name, "required": self.requires_argument(name) });
            if let Some(text) = schema.get("description") {
                argument["description"] = text.clone();
            }
            argument
        });
        arguments.collect()
    }
}

impl std::fmt::Debug for Spec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} `{}`",
            self.primitive.noun(),
            self.name.escape_debug()
        )
    }
}

fn title_case(name: &str) -> String {
    let words = name.split(['_', '-']).filter_map(|word| {
        let mut letters = word.chars();
        Some(
            letters
                .next()?
                .to_uppercase()
                .chain(letters)
                .collect::<String>(),
        )
    });
    words.collect::<Vec<_>>().join(" ")
}
