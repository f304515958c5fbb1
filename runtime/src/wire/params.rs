//! Each method that we serve, with its params.

use std::{collections::BTreeSet, mem::take, ops::Not};

use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::{Map, Value, value::RawValue};

use super::{
    error::excerpt,
    json::{Text, from_object, is_id, object},
    tasks::{TaskMethod, TaskParams},
};
use crate::api::{LogLevel, ctx::Capabilities};

pub(crate) enum Method<'a> {
    CallTool(Call<'a>),
    GetPrompt(Call<'a>),
    ReadResource(Read),
    Complete(Complete),
    List(List, Paginated),
    ListSkills(Paginated),
    GetSkill(Located),
    ReadDirectory(Directory),
    Task(TaskMethod, TaskParams),
    Discover,
    Initialize(Initialize),
    SetLevel(SetLevel),
    Ping,
    Listen(Listen),
    Subscribe(Located),
    Unsubscribe(Located),
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum List {
    Tools,
    Prompts,
    Resources,
    Templates,
}

impl<'a> Method<'a> {
    pub(super) fn parse(name: &str, params: &'a str) -> (Meta<'a>, Result<Self, String>) {
        let list = |list| from_object(params).map(|page| Self::List(list, page));
        let task = |method| from_object(params).map(|params| Self::Task(method, params));
        let mut method = match name {
            "tools/call" => from_object(params).map(Self::CallTool),
            "prompts/get" => from_object(params).map(Self::GetPrompt),
            "resources/read" => from_object(params).map(Self::ReadResource),
            "completion/complete" => from_object(params).map(Self::Complete),
            "tools/list" => list(List::Tools),
            "prompts/list" => list(List::Prompts),
            "resources/list" => list(List::Resources),
            "resources/templates/list" => list(List::Templates),
            "skills/list" => from_object(params).map(Self::ListSkills),
            "skills/get" => from_object(params).map(Self::GetSkill),
            "resources/directory/read" => from_object(params).map(Self::ReadDirectory),
            "tasks/get" => task(TaskMethod::Get),
            "tasks/update" => task(TaskMethod::Update),
            "tasks/cancel" => task(TaskMethod::Cancel),
            "server/discover" => Ok(Self::Discover),
            "initialize" => from_object(params).map(Self::Initialize),
            "logging/setLevel" => from_object(params).map(Self::SetLevel),
            "ping" => Ok(Self::Ping),
            "subscriptions/listen" => from_object(params).map(Self::Listen),
            "resources/subscribe" => from_object(params).map(Self::Subscribe),
            "resources/unsubscribe" => from_object(params).map(Self::Unsubscribe),
            _ => Ok(Self::Unknown),
        };
        let meta = match &mut method {
            Ok(Self::CallTool(call) | Self::GetPrompt(call)) => Ok(take(&mut call.meta)),
            _ => from_object(params).map(|OnlyMeta { meta }| meta),
        };
        let (meta, method) = match (meta, method) {
            (Ok(meta), method) => (meta, method),
            (Err(_), Ok(Self::Unknown)) => (Meta::default(), Ok(Self::Unknown)),
            (Err(error), _) => (Meta::default(), Err(error)),
        };
        let why =
            |error: serde_json::Error| format!("Invalid params: {}", excerpt(&error.to_string()));
        (meta, method.map_err(why))
    }

    /// The name or URI that the request is about, which `Mcp-Name` repeats.
    pub fn subject(&self) -> Option<&str> {
        match self {
            Self::CallTool(call) | Self::GetPrompt(call) => Some(&call.name),
            Self::ReadResource(read) => Some(&read.uri),
            Self::Task(_, params) => Some(&params.task_id),
            _ => None,
        }
    }
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct OnlyMeta<'a> {
    #[serde(default, rename = "_meta", deserialize_with = "object")]
    meta: Meta<'a>,
}

#[derive(Default, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub(crate) struct Meta<'a> {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    pub revision: Option<Text<'a>>,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    pub capabilities: Option<ClientCapabilities>,
    #[serde(rename = "io.modelcontextprotocol/logLevel")]
    pub log_level: Option<LogLevel>,
    #[serde(rename = "progressToken")]
    progress_token: Option<&'a RawValue>,
    pub traceparent: Option<Text<'a>>,
    pub tracestate: Option<Text<'a>>,
}

impl<'a> Meta<'a> {
    pub fn progress_token(&self) -> Option<&'a RawValue> {
        self.progress_token.filter(|token| is_id(token))
    }
}

/// `tools/call` and `prompts/get`. It has a `_meta` of its own, so large arguments are read once.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(crate) struct Call<'a> {
    #[serde(default, rename = "_meta", deserialize_with = "object")]
    meta: Meta<'a>,
    pub name: Text<'a>,
    #[serde(default)]
    pub arguments: Value,
    pub input_responses: Option<Map<String, Value>>,
    pub request_state: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Read {
    pub uri: String,
    pub input_responses: Option<Map<String, Value>>,
    pub request_state: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Located {
    pub uri: String,
}

#[derive(Deserialize)]
pub(crate) struct Listen {
    #[serde(deserialize_with = "object")]
    pub notifications: Filter,
}

/// What a listener asks to hear of, and then what it will.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Filter {
    #[serde(skip_serializing_if = "Not::not")]
    pub tools_list_changed: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub prompts_list_changed: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub resources_list_changed: bool,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub resource_subscriptions: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub task_ids: BTreeSet<String>,
}

#[derive(Deserialize)]
pub(crate) struct Paginated {
    pub cursor: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Directory {
    pub uri: String,
    pub cursor: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Complete {
    #[serde(rename = "ref")]
    pub reference: Reference,
    pub argument: TypedSoFar,
    #[serde(default)]
    pub context: Value,
}

#[derive(Deserialize)]
#[serde(tag = "type")]
pub(crate) enum Reference {
    #[serde(rename = "ref/prompt")]
    Prompt { name: String },
    #[serde(rename = "ref/resource")]
    Resource { uri: String },
}

#[derive(Deserialize)]
pub(crate) struct TypedSoFar {
    pub name: String,
    pub value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Initialize {
    pub protocol_version: String,
    pub capabilities: Option<ClientCapabilities>,
}

#[derive(Deserialize)]
pub(crate) struct SetLevel {
    pub level: LogLevel,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Cancelled<'a> {
    pub request_id: Option<&'a RawValue>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub(crate) struct ClientCapabilities {
    elicitation: Option<ElicitationModes>,
    sampling: Option<IgnoredAny>,
    roots: Option<IgnoredAny>,
    extensions: Option<Extensions>,
}

#[derive(Clone, Copy, Deserialize)]
struct Extensions {
    #[serde(rename = "io.modelcontextprotocol/tasks")]
    tasks: Option<IgnoredAny>,
}

impl ClientCapabilities {
    pub fn has_tasks(self) -> bool {
        self.extensions
            .is_some_and(|declared| declared.tasks.is_some())
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct ElicitationModes {
    form: Option<IgnoredAny>,
    url: Option<IgnoredAny>,
}

impl From<ClientCapabilities> for Capabilities {
    fn from(declared: ClientCapabilities) -> Self {
        // Naming no mode means forms.
        let forms = |modes: ElicitationModes| modes.form.is_some() || modes.url.is_none();
        Self {
            forms: declared.elicitation.is_some_and(forms),
            pages: declared
                .elicitation
                .is_some_and(|modes| modes.url.is_some()),
            sampling: declared.sampling.is_some(),
            roots: declared.roots.is_some(),
        }
    }
}
