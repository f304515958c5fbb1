//! Results, and the params of notifications.

use serde::Serialize;
use serde_json::{Map, Number, Value, json, value::RawValue};

use super::{params::ListenFilter, revision::Revision};
use crate::api::{Content, Icon, LogLevel, Message, Resource};

/// The media type of an app's page.
pub const APP_MIME_TYPE: &str = "text/html;profile=mcp-app";

#[derive(Serialize)]
pub struct EmptyObject {}

/// The server's name, version and icons: MCP's `serverInfo`.
#[derive(Clone, Serialize)]
pub struct Implementation {
    pub name: String,
    pub version: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub icons: Vec<Icon>,
}

#[derive(Serialize)]
pub struct ResultMeta<'a> {
    #[serde(rename = "io.modelcontextprotocol/serverInfo")]
    pub server: &'a Implementation,
}

#[derive(Serialize)]
pub struct ServerCapabilities {
    pub tools: ListCapability,
    pub logging: EmptyObject,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompts: Option<ListCapability>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<ListCapability>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completions: Option<EmptyObject>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub extensions: Map<String, Value>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListCapability {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub subscribe: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DiscoverResult<'a> {
    pub supported_versions: &'a [&'static str],
    pub capabilities: ServerCapabilities,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub instructions: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InitializeResult<'a> {
    pub protocol_version: &'static str,
    pub server_info: &'a Implementation,
    pub capabilities: ServerCapabilities,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub instructions: &'a str,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolResult<'a> {
    pub content: &'a [Content],
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structured_content: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
}

#[derive(Serialize)]
pub struct PromptResult<'a> {
    pub description: &'a str,
    pub messages: &'a [Message],
}

#[derive(Serialize)]
pub struct ResourceResult<'a> {
    pub contents: &'a [Resource],
}

/// The result of `completion/complete`. MCP allows at most 100 values in it.
pub fn complete_result(all: &[String]) -> Value {
    let values = &all[..all.len().min(100)];
    let has_more = values.len() < all.len();
    json!({ "completion": { "values": values, "total": all.len(), "hasMore": has_more } })
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InputRequiredResult {
    pub input_requests: Map<String, Value>,
    /// The encrypted answers and steps so far, which the client sends back with its next answers.
    pub request_state: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ProgressParams<'a> {
    pub progress_token: &'a RawValue,
    pub progress: Number,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<usize>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub message: &'a str,
}

#[derive(Serialize)]
pub struct LogParams<'a> {
    pub level: LogLevel,
    pub logger: &'a str,
    pub data: Value,
}

#[derive(Serialize)]
pub struct SubscriptionMeta<'a> {
    #[serde(rename = "io.modelcontextprotocol/subscriptionId")]
    pub id: &'a RawValue,
    #[serde(
        rename = "io.modelcontextprotocol/serverInfo",
        skip_serializing_if = "Option::is_none"
    )]
    pub server: Option<&'a Implementation>,
}

#[derive(Serialize)]
pub struct AcknowledgedParams<'a> {
    pub notifications: &'a ListenFilter,
    #[serde(rename = "_meta")]
    pub meta: SubscriptionMeta<'a>,
}

/// The params of a notification that a list has changed, or with a `uri` that a resource has.
#[derive(Serialize)]
pub struct ChangedParams<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uri: Option<&'a str>,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<SubscriptionMeta<'a>>,
}

/// Rewrites the titled choices in an elicitation's params for a client that knows only `enumNames`.
pub fn downgrade_form(params: &mut Value, revision: Revision) {
    let fields = params
        .pointer_mut("/requestedSchema/properties")
        .and_then(Value::as_object_mut);
    for field in fields
        .filter(|_| !revision.has_titled_choices())
        .into_iter()
        .flat_map(Map::values_mut)
    {
        if let Some(Value::Array(choices)) = field
            .as_object_mut()
            .and_then(|field| field.shift_remove("oneOf"))
        {
            field["enum"] = choices
                .iter()
                .map(|choice| choice["const"].clone())
                .collect();
            field["enumNames"] = choices
                .iter()
                .map(|choice| choice["title"].clone())
                .collect();
        }
    }
}

/// Replaces a block with text if the client's revision lacks its type, since the client would
/// refuse the whole result.
pub fn downgrade(block: &mut Content, revision: Revision) {
    match block {
        Content::Annotated { block, .. } => downgrade(block, revision),
        Content::ResourceLink(link) if !revision.has_structured_output() => {
            *block = format!("{}: {}", link.name, link.uri).into();
        }
        Content::Audio(audio) if !revision.has_audio() => {
            *block = format!(
                "A sound ({}), which this client cannot receive.",
                audio.mime_type
            )
            .into();
        }
        _ => {}
    }
}

/// Puts a value inside `{"result": ...}`. `structuredContent` must be an object, so this is done
/// for each type that is not always one.
pub fn wrap(value: &mut Value) {
    *value = Map::from_iter([("result".to_owned(), value.take())]).into();
}

/// [`wrap`], for a value that is JSON text.
pub fn wrap_text(json: &mut String) {
    json.insert_str(0, r#"{"result":"#);
    json.push('}');
}
