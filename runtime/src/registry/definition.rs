use serde_json::{Map, Value, json};
use toolrack_schema::{Input, Output};

use super::{MirroredHeader, mirrored, uri_template::UriTemplate};
use crate::entry::{FunctionEntry, Kind};

/// The three things that a function can be in MCP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Primitive {
    Tool,
    Prompt,
    Resource,
}

impl Primitive {
    pub fn of(entry: &FunctionEntry) -> Self {
        match entry.kind {
            Kind::Tool { .. } => Self::Tool,
            Kind::Prompt => Self::Prompt,
            Kind::Resource { .. } => Self::Resource,
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Prompt => "prompt",
            Self::Resource => "resource",
        }
    }
}

/// A tool, prompt or resource as clients see it.
pub(crate) struct Definition {
    pub entry: &'static FunctionEntry,
    pub title: String,
    pub description: String,
    pub input: Input,
    pub output: Option<Output>,
    pub template: Option<UriTemplate>,
    pub mirrored: Vec<MirroredHeader>,
}

impl Definition {
    pub fn new(entry: &'static FunctionEntry) -> Result<Self, String> {
        let input = match entry.options.input_schema {
            Some(schema) => Input::hand_written(schema())?,
            None => Input::of_params(entry.params)?,
        };
        let (output, template) = match entry.kind {
            Kind::Tool { output } => (output.map(Output::of_type).transpose()?, None),
            Kind::Prompt => (None, None),
            Kind::Resource { uri, .. } => (None, Some(UriTemplate::parse(uri)?)),
        };
        Ok(Self {
            entry,
            title: entry
                .title
                .map_or_else(|| title_case(entry.name), str::to_owned),
            description: match entry.options.deprecated {
                None => entry.description.to_owned(),
                Some("") => format!("[DEPRECATED] {}", entry.description),
                Some(note) => format!("[DEPRECATED] {note}\n\n{}", entry.description),
            },
            mirrored: mirrored::headers_of(input.published())?,
            input,
            output,
            template,
        })
    }

    pub fn primitive(&self) -> Primitive {
        Primitive::of(self.entry)
    }

    pub fn is_deprecated(&self) -> bool {
        self.entry.options.deprecated.is_some()
    }

    /// This function's item in its list reply.
    pub fn listing(&self) -> Map<String, Value> {
        let mut item = Map::new();
        let mut put = |key: &str, value: Value| item.insert(key.to_owned(), value);
        put("name", self.entry.name.into());
        put("title", self.title.as_str().into());
        put("description", self.description.as_str().into());
        match self.entry.kind {
            Kind::Tool { .. } => {
                put("inputSchema", self.input.published().clone());
                if let Some(output) = &self.output {
                    put("outputSchema", output.published().clone());
                }
                if let Some(annotations) = self.annotations() {
                    put("annotations", annotations);
                }
            }
            Kind::Prompt => {
                put("arguments", self.prompt_arguments());
            }
            Kind::Resource { uri, mime_type } => {
                put(
                    if self.is_template() {
                        "uriTemplate"
                    } else {
                        "uri"
                    },
                    uri.into(),
                );
                put("mimeType", mime_type.into());
            }
        }
        item
    }

    pub fn is_template(&self) -> bool {
        self.template
            .as_ref()
            .is_some_and(UriTemplate::has_variables)
    }

    fn annotations(&self) -> Option<Value> {
        let options = self.entry.options;
        let hints = [
            ("readOnlyHint", options.read_only),
            ("destructiveHint", options.destructive),
            ("idempotentHint", options.idempotent),
            ("openWorldHint", options.open_world),
        ];
        let given = hints
            .into_iter()
            .filter_map(|(key, hint)| Some((key.to_owned(), hint?.into())));
        let given: Map<_, _> = given.collect();
        (!given.is_empty()).then_some(given.into())
    }

    fn prompt_arguments(&self) -> Value {
        let arguments = self.entry.params.iter().map(|param| {
            let required = !(param.optional)() && param.options.default.is_none();
            let mut argument = json!({ "name": param.name, "required": required });
            if let Some(text) = self.input.published()["properties"][param.name].get("description")
            {
                argument["description"] = text.clone();
            }
            argument
        });
        arguments.collect()
    }
}

fn title_case(name: &str) -> String {
    let words = name.split(['_', '-']).filter(|word| !word.is_empty());
    let capitalised = words.map(|word| word[..1].to_uppercase() + &word[1..]);
    capitalised.collect::<Vec<_>>().join(" ")
}
