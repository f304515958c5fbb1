//! Each method that we serve, with its params.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    ops::Not,
};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{IgnoredAny, MapAccess, Visitor, value::MapAccessDeserializer},
};
use serde_json::{Map, Value, value::RawValue};

use super::json::{JsonStr, MetaExtractor, from_text, is_id, object};
use crate::{
    api::{LogLevel, capabilities::InputCapabilities},
    util::excerpt,
};

/// A request's method, with its params. Large and rare params are boxed, because a request is moved
/// many times.
pub enum Method<'a> {
    CallTool(CallParams<'a>),
    GetPrompt(CallParams<'a>),
    ReadResource(ReadParams),
    Complete(Box<CompleteParams>),
    List(ListKind, PageParams),
    ListSkills(PageParams),
    GetSkill(UriParams),
    ReadDirectory(DirectoryParams),

    Discover,
    Initialize(InitializeParams),
    SetLevel(SetLevelParams),
    Ping,
    Listen(Box<ListenParams>),
    Subscribe(UriParams),
    Unsubscribe(UriParams),
    /// An extension's method, or one that does not exist.
    Other(Box<Map<String, Value>>),
}

/// Which of the four lists a client asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ListKind {
    Tools,
    Prompts,
    Resources,
    Templates,
}

impl ListKind {
    /// The key of its items, in a result.
    pub(super) fn key(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Prompts => "prompts",
            Self::Resources => "resources",
            Self::Templates => "resourceTemplates",
        }
    }
}

impl<'a> Method<'a> {
    /// Parses the params of the method `name`. If they are invalid, their `_meta` is still
    /// returned, since it says in which revision to send the error.
    pub(super) fn parse(name: &str, params: &'a str) -> (RequestMeta<'a>, Result<Self, String>) {
        let read = |name, params| from_text(params, ParamsVisitor(name));
        let error = match read(name, params) {
            Ok((meta, method)) => return (meta, Ok(method)),
            Err(error) => error,
        };
        let meta = read("", params).map(|(meta, _)| meta).unwrap_or_default();
        let why = format!("Invalid params: {}", excerpt(&error.to_string()));
        (meta, Err(why))
    }

    /// Whether the core serves a method of this name.
    pub fn is_built_in(name: &str) -> bool {
        !matches!(Method::parse(name, "{}").1, Ok(Method::Other(_)))
    }

    fn read<D: Deserializer<'a>>(name: &str, params: D) -> Result<Self, D::Error> {
        let list =
            |list, params| PageParams::deserialize(params).map(|page| Self::List(list, page));

        let bare = |method, params| IgnoredAny::deserialize(params).map(|_| method);
        match name {
            "tools/call" => CallParams::deserialize(params).map(Self::CallTool),
            "prompts/get" => CallParams::deserialize(params).map(Self::GetPrompt),
            "resources/read" => ReadParams::deserialize(params).map(Self::ReadResource),
            "completion/complete" => Box::deserialize(params).map(Self::Complete),
            "tools/list" => list(ListKind::Tools, params),
            "prompts/list" => list(ListKind::Prompts, params),
            "resources/list" => list(ListKind::Resources, params),
            "resources/templates/list" => list(ListKind::Templates, params),
            "skills/list" => PageParams::deserialize(params).map(Self::ListSkills),
            "skills/get" => UriParams::deserialize(params).map(Self::GetSkill),
            "resources/directory/read" => {
                DirectoryParams::deserialize(params).map(Self::ReadDirectory)
            }
            "server/discover" => bare(Self::Discover, params),
            "initialize" => InitializeParams::deserialize(params).map(Self::Initialize),
            "logging/setLevel" => SetLevelParams::deserialize(params).map(Self::SetLevel),
            "ping" => bare(Self::Ping, params),
            "subscriptions/listen" => Box::deserialize(params).map(Self::Listen),
            "resources/subscribe" => UriParams::deserialize(params).map(Self::Subscribe),
            "resources/unsubscribe" => UriParams::deserialize(params).map(Self::Unsubscribe),
            _ => Box::deserialize(params).map(Self::Other),
        }
    }

    /// Its [`subject`](Self::subject), to keep for a log line.
    pub fn label(&self) -> JsonStr<'a> {
        match self {
            Self::CallTool(call) | Self::GetPrompt(call) => call.name.clone(),
            Self::ReadResource(read) => JsonStr(excerpt(&read.uri).to_owned().into()),
            _ => JsonStr::default(),
        }
    }

    /// The name or URI that the request is about, which `Mcp-Name` repeats.
    pub fn subject(&self) -> Option<&str> {
        match self {
            Self::CallTool(call) | Self::GetPrompt(call) => Some(&call.name),
            Self::ReadResource(read) => Some(&read.uri),

            _ => None,
        }
    }
}

/// A visitor that reads the params of the method with this name, and their `_meta`.
pub(super) struct ParamsVisitor<'n>(pub &'n str);

impl<'de> Visitor<'de> for ParamsVisitor<'_> {
    type Value = (RequestMeta<'de>, Method<'de>);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        let mut params = MetaExtractor { map, meta: None };
        let method = Method::read(self.0, MapAccessDeserializer::new(&mut params))?;
        Ok((params.meta.unwrap_or_default(), method))
    }
}

/// The keys of a request's `_meta` that the server reads.
#[derive(Default, Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
pub struct RequestMeta<'a> {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    pub revision: Option<JsonStr<'a>>,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    pub capabilities: Option<ClientCapabilities>,
    #[serde(rename = "io.modelcontextprotocol/logLevel")]
    pub log_level: Option<LogLevel>,
    #[serde(rename = "io.modelcontextprotocol/clientInfo")]
    pub client_info: Option<&'a RawValue>,
    #[serde(rename = "progressToken")]
    progress_token: Option<&'a RawValue>,
    pub traceparent: Option<JsonStr<'a>>,
    pub tracestate: Option<JsonStr<'a>>,
}

impl<'a> RequestMeta<'a> {
    pub fn progress_token(&self) -> Option<&'a RawValue> {
        self.progress_token.filter(|token| is_id(token))
    }

    /// The name is only for observers, so a `clientInfo` without one is no error.
    pub fn client_name(&self) -> Option<JsonStr<'a>> {
        #[derive(Deserialize)]
        struct ClientInfo<'a> {
            #[serde(borrow)]
            name: JsonStr<'a>,
        }
        let info: ClientInfo = serde_json::from_str(self.client_info?.get()).ok()?;
        Some(info.name)
    }
}

/// The params of `tools/call` and `prompts/get`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct CallParams<'a> {
    pub name: JsonStr<'a>,
    #[serde(default)]
    pub arguments: Value,
    pub input_responses: Option<Box<Map<String, Value>>>,
    pub request_state: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReadParams {
    pub uri: String,
    pub input_responses: Option<Box<Map<String, Value>>>,
    pub request_state: Option<String>,
}

#[derive(Deserialize)]
pub struct UriParams {
    pub uri: String,
}

#[derive(Deserialize)]
pub struct ListenParams {
    #[serde(deserialize_with = "object")]
    pub notifications: ListenFilter,
}

/// The notifications that a listener asks for. The acknowledgement repeats those that it will get.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListenFilter {
    #[serde(skip_serializing_if = "Not::not")]
    pub tools_list_changed: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub prompts_list_changed: bool,
    #[serde(skip_serializing_if = "Not::not")]
    pub resources_list_changed: bool,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub resource_subscriptions: BTreeSet<String>,
    /// The keys that extensions define.
    #[serde(flatten)]
    pub extensions: Map<String, Value>,
}

impl ListenFilter {
    /// Whether the core serves this key.
    pub fn is_built_in(key: &str) -> bool {
        matches!(
            key,
            "toolsListChanged"
                | "promptsListChanged"
                | "resourcesListChanged"
                | "resourceSubscriptions"
        )
    }
}

#[derive(Deserialize)]
pub struct PageParams {
    pub cursor: Option<String>,
}

#[derive(Deserialize)]
pub struct DirectoryParams {
    pub uri: String,
    pub cursor: Option<String>,
}

#[derive(Deserialize)]
pub struct CompleteParams {
    #[serde(rename = "ref")]
    pub reference: CompleteReference,
    pub argument: CompleteArgument,
    #[serde(default)]
    pub context: Value,
}

/// The prompt or resource template whose argument is being completed.
#[derive(Deserialize)]
#[serde(tag = "type")]
pub enum CompleteReference {
    #[serde(rename = "ref/prompt")]
    Prompt { name: String },
    #[serde(rename = "ref/resource")]
    Resource { uri: String },
}

#[derive(Deserialize)]
pub struct CompleteArgument {
    pub name: String,
    pub value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InitializeParams {
    pub protocol_version: String,
    #[serde(default)]
    pub client_info: Value,
    pub capabilities: Option<ClientCapabilities>,
}

#[derive(Deserialize)]
pub struct SetLevelParams {
    pub level: LogLevel,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct CancelledParams<'a> {
    pub request_id: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ClientCapabilities {
    elicitation: Option<ElicitationModes>,
    sampling: Option<IgnoredAny>,
    roots: Option<IgnoredAny>,
    extensions: Option<HashMap<String, Option<IgnoredAny>>>,
}

impl ClientCapabilities {
    /// The ids of the extensions that the client has declared.
    pub fn extensions(&self) -> Vec<String> {
        let named = self.extensions.iter().flatten();
        let declared = named.filter(|(_, settings)| settings.is_some());
        declared.map(|(id, _)| id.clone()).collect()
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct ElicitationModes {
    form: Option<IgnoredAny>,
    url: Option<IgnoredAny>,
}

impl From<&ClientCapabilities> for InputCapabilities {
    fn from(declared: &ClientCapabilities) -> Self {
        // A client that declares elicitation without any mode supports forms.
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
