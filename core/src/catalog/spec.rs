//! A tool, prompt or resource as clients see it.

use std::{
    any::TypeId,
    sync::{Arc, LazyLock},
    time::Duration,
};

use serde_json::{Map, Value, json};
use toolrack_schema::{Input, Output};

use super::{example::Example, options::ToolOptions, uri_template::UriTemplate};
use crate::api::{Annotations, Icon, Mount};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// The longest timeout, which keeps `now + timeout` from overflowing. The macros have the same
/// bound.
const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// What a function is to a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Primitive {
    /// Something that a model calls.
    Tool,
    /// Messages that a user picks.
    Prompt,
    /// Contents at a URI.
    Resource,
    /// Something that happens, which clients subscribe to. An extension serves it.
    Event,
    /// A method that an [`Extension`](crate::Extension) adds.
    Method,
}

impl Primitive {
    /// Its name in messages and metrics, such as `tool`.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Prompt => "prompt",
            Self::Resource => "resource",
            Self::Event => "event",
            Self::Method => "method",
        }
    }

    /// What separates the words of a name. A `.` in a resource's is part of a file name.
    pub(super) fn word_separators(self) -> &'static [char] {
        match self {
            Self::Tool | Self::Event => &['_', '-', '.'],
            Self::Prompt | Self::Resource | Self::Method => &['_', '-'],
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
    pub(crate) examples: Vec<Example>,
    #[doc(hidden)]
    pub input: Arc<Input>,
    #[doc(hidden)]
    pub output: Option<Arc<Output>>,
    /// Its URI, if it is a resource.
    #[doc(hidden)]
    pub location: Option<ResourceLocation>,
    pub(crate) embedded: Option<EmbeddedFile>,
    pub(crate) payload_type: Option<TypeId>,
    pub(crate) options: ToolOptions,
    pub(crate) deprecated: bool,
    pub(crate) scope: Option<String>,
    pub(crate) mount: Option<Arc<Mount>>,
    pub(crate) is_built_in: bool,
    pub(crate) publishes_output: bool,
    pub(crate) describe_for_caller: Option<fn(&[&Spec]) -> String>,
    /// The arguments that an extension has added, and that the function itself is not given.
    pub(crate) added_arguments: Vec<&'static str>,
    pub(crate) result_lifetime: Duration,
    pub(crate) result_extension: Option<&'static str>,
    pub(crate) identity_filters: Vec<IdentityFilter>,
    pub(crate) meta: Option<Value>,
    pub(crate) icons: Vec<Icon>,
    #[doc(hidden)]
    pub notes: AuthorNotes,
}

/// Takes out of a call's arguments what may differ when the call is sent again.
type IdentityFilter = Arc<dyn Fn(&mut Value) + Send + Sync>;

/// The URI or URI template of a resource, and the other fields that only a resource has.
#[derive(Clone)]
pub struct ResourceLocation {
    pub uri: String,
    pub template: Arc<UriTemplate>,
    pub mime_type: String,
    pub annotations: Option<Annotations>,
    /// Whether clients may subscribe to it.
    pub changes: bool,
}

impl ResourceLocation {
    /// Fails if `uri` is not a URI or a template of one.
    pub(crate) fn new(uri: String, mime_type: &str) -> Result<Self, String> {
        Ok(Self {
            template: Arc::new(UriTemplate::parse(&uri)?),
            uri,
            mime_type: mime_type.to_owned(),
            annotations: None,
            changes: false,
        })
    }
}

/// Marks a resource with fixed contents. It has the name of its file, so the rule for a function's
/// name does not apply.
#[derive(Clone)]
pub enum EmbeddedFile {
    /// An app's page, or any other file of a skill.
    Other,
    /// A `SKILL.md`, with its item in `skills/list`.
    Skill(Value),
}

/// Facts that `list`, `lint`, `docs` and startup errors show to the function's author. Clients
/// never see them.
#[derive(Clone, Default)]
pub struct AuthorNotes {
    /// Where it is written, as `file:line`.
    pub source: String,
    /// The crate that it is written in, unless that is the program's own.
    pub library: Option<&'static str>,
    /// The start of its name that `as` or a mount has added, such as `jira_`.
    pub prefix: String,
    /// The settings without which it is disabled.
    pub requires: Vec<String>,
    /// Whether it has an `enabled` option, which asks the domain's state.
    pub has_enabled_fn: bool,

    /// Whether its timeout comes from the domain's state.
    pub has_timeout_from_state: bool,
    /// The `lint` rules that it is exempt from.
    pub allow: Vec<String>,
    /// The parameters without a doc comment, if its schema was made from parameters.
    pub undocumented: Option<Vec<&'static str>>,
}

impl Spec {
    /// A function with no arguments, and every option at its default.
    pub(crate) fn new(
        primitive: Primitive,
        domain: impl Into<String>,
        name: impl Into<String>,
        description: impl Into<String>,
    ) -> Self {
        static NO_ARGUMENTS: LazyLock<Arc<Input>> = LazyLock::new(|| {
            Arc::new(Input::of_params(None::<toolrack_schema::Param>).expect("an empty schema"))
        });
        let name = name.into();
        Self {
            primitive,
            domain: domain.into(),
            title: title_case(primitive, &name),
            name,
            description: description.into(),
            examples: Vec::new(),
            input: NO_ARGUMENTS.clone(),
            output: None,
            location: None,
            embedded: None,
            payload_type: None,
            options: ToolOptions::DEFAULT,
            deprecated: false,
            scope: None,
            mount: None,
            is_built_in: false,
            publishes_output: true,
            describe_for_caller: None,
            added_arguments: Vec::new(),
            result_lifetime: Duration::ZERO,
            result_extension: None,
            identity_filters: Vec::new(),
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

    /// The name of the mount that serves it, if any does.
    pub fn mount(&self) -> Option<&str> {
        Some(&self.mount.as_ref()?.name.served)
    }

    /// The Rust type of its payload, if it is an event. The [output schema](Self::output_schema)
    /// describes that.
    pub fn payload_type(&self) -> Option<TypeId> {
        self.payload_type
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its name for people.
    pub fn title(&self) -> &str {
        &self.title
    }

    /// What the model reads about it, before any [examples](Self::examples).
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Its examples, in the order in which they were written. Only a tool has any.
    pub fn examples(&self) -> &[Example] {
        &self.examples
    }

    /// Its description as it is published, with a line for each example.
    pub fn description_with_examples(&self) -> String {
        let mut text = self.description.clone();
        if !self.examples.is_empty() {
            text.push('\n');
        }
        for example in &self.examples {
            text.push('\n');
            text += &self.example_line(example);
        }
        text
    }

    /// The line of the example that shares the most argument names with a call, or else the first.
    pub(crate) fn nearest_example(&self, sent: &Value) -> Option<String> {
        let shared_names = |example: &&Example| {
            let names = example.arguments().as_object().into_iter().flatten();
            names.filter(|(name, _)| sent.get(name).is_some()).count()
        };
        let nearest = self.examples.iter().rev().max_by_key(shared_names)?;
        Some(self.example_line(nearest))
    }

    fn example_line(&self, example: &Example) -> String {
        let mut line = format!("Example: {} => {}", example.request(), example.arguments());
        // These are named without a value, since a model would copy one such as an idempotency key.
        for name in &self.added_arguments {
            if self.requires_argument(name) && example.arguments().get(name).is_none() {
                line += &format!(" plus `{name}`");
            }
        }
        line
    }

    /// The JSON Schema of its arguments, as published.
    pub fn input_schema(&self) -> &Value {
        self.input.published()
    }

    /// The JSON Schema of a typed result, as published. A task tool publishes none, since its reply
    /// may be a handle.
    pub fn output_schema(&self) -> Option<&Value> {
        self.result_schema().filter(|_| self.publishes_output)
    }

    /// The same schema, even if it is not published.
    pub fn result_schema(&self) -> Option<&Value> {
        self.output.as_deref().map(Output::published)
    }

    /// Whether it is marked `read_only`. Prompts, resources and events always are.
    pub fn is_read_only(&self) -> bool {
        matches!(
            self.primitive,
            Primitive::Prompt | Primitive::Resource | Primitive::Event
        ) || self.options.read_only == Some(true)
    }

    /// Whether it may destroy something. As in MCP, a write may unless it says otherwise.
    pub fn is_destructive(&self) -> bool {
        !self.is_read_only() && self.options.destructive != Some(false)
    }

    /// Whether it is marked `task`.
    pub fn is_task(&self) -> bool {
        self.options.task
    }

    /// Whether it is marked `at_most_once`.
    pub fn is_at_most_once(&self) -> bool {
        self.options.at_most_once
    }

    /// All of its options.
    pub fn options(&self) -> &ToolOptions {
        &self.options
    }

    /// Whether an extension has added it to an endpoint, as `get_task_result` is.
    pub fn is_built_in(&self) -> bool {
        self.is_built_in
    }

    /// Whether its input schema has an argument of this name.
    pub fn has_argument(&self, name: &str) -> bool {
        self.input.declares(name)
    }

    /// The names of the arguments that extensions have added, such as `fields`.
    pub fn added_arguments(&self) -> &[&'static str] {
        &self.added_arguments
    }

    /// Whether its typed result is sent as `{"result": value}`, because it is not always an object.
    pub fn wraps_result(&self) -> bool {
        self.output
            .as_ref()
            .is_some_and(|output| output.is_wrapped())
    }

    /// For how long after a call its result may be sent again, as that of a task is.
    pub fn result_lifetime(&self) -> Duration {
        self.result_lifetime
    }

    /// The [extension](crate::ToolOutput::EXTENSION) that its return type needs.
    pub fn result_extension(&self) -> Option<&'static str> {
        self.result_extension
    }

    /// Whether it is marked `deprecated`.
    pub fn is_deprecated(&self) -> bool {
        self.deprecated
    }

    /// Whether it is marked `unlisted`, so that only a client that knows its name calls it.
    pub fn is_unlisted(&self) -> bool {
        self.options.unlisted
    }

    /// Whether it is an app's page or a file of a skill, which has the name of its file.
    #[doc(hidden)]
    pub fn is_embedded_file(&self) -> bool {
        self.embedded.is_some()
    }

    /// The scope that a caller needs.
    pub fn scope(&self) -> Option<&str> {
        self.scope.as_deref()
    }

    /// How long one call may run.
    pub fn timeout(&self) -> Duration {
        self.options
            .timeout
            .map_or(DEFAULT_TIMEOUT, |own| own.min(MAX_TIMEOUT))
    }

    /// The most calls of it that one process runs at once.
    pub fn concurrency(&self) -> Option<usize> {
        self.options.concurrency
    }

    /// The most characters of one reply.
    pub fn max_result(&self) -> Option<usize> {
        self.options.max_result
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
            Some(EmbeddedFile::Skill(item)) => Some(item),
            _ => None,
        }
    }

    pub(crate) fn is_template(&self) -> bool {
        self.location
            .as_ref()
            .is_some_and(|location| location.template.has_variables())
    }

    /// Whether its input schema requires an argument of this name.
    pub fn requires_argument(&self, name: &str) -> bool {
        let required = self.input_schema()["required"].as_array();
        required.is_some_and(|names| names.iter().any(|required| required == name))
    }

    /// A copy with the description that a caller of these tools gets in a list.
    #[doc(hidden)]
    pub fn described_among(&self, tools: &[&Spec]) -> Self {
        let mut spec = self.clone();
        if let Some(describe) = self.describe_for_caller {
            spec.description = describe(tools);
        }
        spec
    }

    /// Its item in a list reply.
    pub fn list_item(&self) -> Map<String, Value> {
        let mut item = Map::new();
        let mut put = |key: &str, value: Value| item.insert(key.to_owned(), value);
        put("name", self.name().into());
        put("title", self.title().into());
        put("description", self.description_with_examples().into());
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
            let mut annotations = Value::from(self.options.with_implied_hints().annotations());
            annotations["title"] = self.title().into();
            put("annotations", annotations);
            // ChatGPT wants them in both places.
            if let Some(schemes) = self.meta().and_then(|meta| meta.get("securitySchemes")) {
                put("securitySchemes", schemes.clone());
            }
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
        let noun = self.primitive.noun();
        write!(f, "{noun} `{}`", self.name.escape_debug())
    }
}

fn title_case(primitive: Primitive, name: &str) -> String {
    let words = name.split(primitive.word_separators()).filter_map(|word| {
        let mut letters = word.chars();
        let first = letters.next()?.to_uppercase();
        Some(first.chain(letters).collect::<String>())
    });
    words.collect::<Vec<_>>().join(" ")
}
