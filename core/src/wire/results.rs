//! Results, and the params of notifications.

use serde::Serialize;
use serde_json::{
    Map, Number, Value, json,
    value::{RawValue, to_raw_value},
};

use super::revision::Revision;
use crate::api::{Content, Icon, LogLevel, Message, Resource};

/// The media type of an app's page.
pub const APP_MIME_TYPE: &str = "text/html;profile=mcp-app";

/// The server's name, version and icons: MCP's `serverInfo`.
#[derive(Clone, Serialize)]
pub struct Implementation {
    pub name: String,
    pub version: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub icons: Vec<Icon>,
}

impl Implementation {
    /// The `_meta` of a 2026 result, which names this server.
    pub(crate) fn result_meta(&self) -> Box<RawValue> {
        to_raw_value(&json!({ "io.modelcontextprotocol/serverInfo": self })).expect("strings")
    }
}

#[derive(Serialize)]
pub struct ToolResult<'a> {
    pub content: &'a [Content],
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

/// The params of a notification to a listener, which name its `subscriptions/listen` request if
/// it has one.
#[derive(Serialize)]
pub struct ListenerParams<'a, T> {
    #[serde(flatten)]
    params: T,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<SubscriptionMeta<'a>>,
}

impl<'a, T> ListenerParams<'a, T> {
    pub fn new(params: T, request: Option<&'a RawValue>) -> Self {
        let meta = request.map(|id| SubscriptionMeta { id, server: None });
        Self { params, meta }
    }
}

/// Rewrites the titled choices in an elicitation's params for a client that knows only `enumNames`.
pub fn downgrade_form(params: &mut Value, revision: Revision) {
    let fields = params.pointer_mut("/requestedSchema/properties");
    let Some(Value::Object(fields)) = fields.filter(|_| !revision.has_titled_choices()) else {
        return;
    };
    for field in fields.values_mut().filter_map(Value::as_object_mut) {
        if let Some(Value::Array(choices)) = field.shift_remove("oneOf") {
            let each = |key: &str| choices.iter().map(|choice| choice[key].clone()).collect();
            field.insert("enum".to_owned(), each("const"));
            field.insert("enumNames".to_owned(), each("title"));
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
            let mime_type = &audio.mime_type;
            *block = format!("A sound ({mime_type}), which this client cannot receive.").into();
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
