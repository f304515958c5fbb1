//! Parses what a client sends. A parsed message borrows from its bytes.
//!
//! Each message is tried in two ways:
//!
//! 1. [`SinglePassRequest`] handles a valid request whose `method` comes before its `params`, which
//!    is how clients write them. Knowing the method, it reads the params straight into their type.
//!    It gives up on anything else, and its error is never shown.
//! 2. [`RawMessage`] then splits any message into raw fields, and `classify` works out whether it
//!    is a request, a notification or a response, or which error to send. That reads the params up
//!    to three times.
//!
//! Both ways read params with the same [`ParamsVisitor`], so they accept the same requests.

use std::{fmt, io::Read};

use serde::{
    Deserialize,
    de::{Error, IgnoredAny, MapAccess, Visitor},
};
use serde_json::{Value, error::Category, value::RawValue};

use super::{
    error::RpcError,
    json::{JsonStr, ObjectSeed, RequestId, from_object, from_text, is_id, keep_null},
    params::{CancelledParams, Method, ParamsVisitor, RequestMeta},
};

const MAX_BATCH_LEN: usize = 32;

/// One HTTP body or one line of stdio: a message, or a batch of them.
#[allow(clippy::large_enum_variant, reason = "the large one is the usual one")]
pub enum IncomingJson<'a> {
    One(RpcMessage<'a>),
    Batch(Vec<RpcMessage<'a>>),
}

/// One JSON-RPC message from a client.
#[allow(clippy::large_enum_variant, reason = "the large one is the usual one")]
pub enum RpcMessage<'a> {
    Request(Request<'a>),
    Notification(Notification<'a>),
    /// The answer to a request of ours.
    Response {
        id: Option<RequestId<'a>>,
        outcome: Result<Value, Value>,
    },
    Invalid {
        id: Option<RequestId<'a>>,
        error: RpcError,
    },
}

/// A notification from a client. Those that the server ignores are `Other`.
pub enum Notification<'a> {
    Cancelled(RequestId<'a>),
    Initialized,
    Other,
}

/// A request from a client, with its params parsed.
pub struct Request<'a> {
    pub id: RequestId<'a>,
    pub method_name: JsonStr<'a>,
    pub meta: RequestMeta<'a>,
    /// The method with its params, or why the params could not be read.
    pub method: Result<Method<'a>, String>,
}

/// The fields of any JSON-RPC message, not yet parsed.
#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct RawMessage<'a> {
    jsonrpc: Option<&'a RawValue>,
    #[serde(default, deserialize_with = "keep_null")]
    id: Option<&'a RawValue>,
    method: Option<&'a RawValue>,
    params: Option<&'a RawValue>,
    result: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

/// A visitor that reads a valid request in one pass, if its method comes before its params.
struct SinglePassRequest;

impl<'de> Visitor<'de> for SinglePassRequest {
    type Value = Request<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a request")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Request<'de>, A::Error> {
        let mut version = None::<JsonStr>;
        let mut id = None;
        let mut name = None::<JsonStr>;
        let mut params = None;
        while let Some(key) = map.next_key::<JsonStr>()? {
            match (&*key, &name) {
                ("jsonrpc", _) if version.is_none() => version = Some(map.next_value()?),
                ("id", _) if id.is_none() => id = Some(map.next_value()?),
                ("method", None) => name = Some(map.next_value()?),
                ("params", Some(name)) if params.is_none() => {
                    params = Some(map.next_value_seed(ObjectSeed(ParamsVisitor(name)))?);
                }
                _ => return Err(Error::custom("unusual")),
            }
        }
        match (version.as_deref(), id, name, params) {
            (Some("2.0"), Some(id), Some(method_name), Some((meta, method))) if is_id(id) => {
                Ok(Request {
                    id,
                    method_name,
                    meta,
                    method: Ok(method),
                })
            }
            _ => Err(Error::custom("unusual")),
        }
    }
}

impl<'a> IncomingJson<'a> {
    pub fn parse(bytes: &'a [u8]) -> Self {
        let refuse = |error| Self::One(RpcMessage::Invalid { id: None, error });
        let text = match std::str::from_utf8(bytes) {
            Ok(text) => text.trim_start_matches('\u{feff}').trim_ascii_start(),
            Err(error) => return refuse(RpcError::parse(error)),
        };
        if !text.starts_with('[') {
            return Self::One(RpcMessage::parse(text));
        }
        match serde_json::from_str::<Vec<&RawValue>>(text) {
            Ok(items) if (1..=MAX_BATCH_LEN).contains(&items.len()) => {
                let messages = items.iter().map(|item| RpcMessage::parse(item.get()));
                Self::Batch(messages.collect())
            }
            Ok(_) => refuse(RpcError::invalid_request(format!(
                "A batch holds from 1 to {MAX_BATCH_LEN} messages."
            ))),
            Err(error) => refuse(RpcError::parse(error)),
        }
    }
}

impl<'a> RpcMessage<'a> {
    fn parse(text: &'a str) -> Self {
        if let Ok(request) = from_text(text, SinglePassRequest) {
            return Self::Request(request);
        }
        from_object(text).map(Self::classify).unwrap_or_else(|_| {
            let error = match serde_json::from_str::<IgnoredAny>(text) {
                Err(error) if error.classify() != Category::Data => RpcError::parse(error),
                _ => RpcError::invalid_request("A message is a JSON object with each key once."),
            };
            Self::Invalid { id: None, error }
        })
    }

    fn classify(raw: RawMessage<'a>) -> Self {
        let text = |raw: Option<&'a RawValue>| serde_json::from_str::<JsonStr>(raw?.get()).ok();
        let value = |raw: &RawValue| serde_json::from_str(raw.get()).unwrap_or_default();
        let id = raw.id.filter(|id| is_id(id));
        let invalid = |message| Self::Invalid {
            id,
            error: RpcError::invalid_request(message),
        };
        if text(raw.jsonrpc).as_deref() != Some("2.0") {
            return invalid(r#"A message needs "jsonrpc": "2.0"."#);
        }
        let params = raw.params.map_or("{}", RawValue::get);
        match (text(raw.method), id) {
            (Some(method_name), Some(id)) => {
                let (meta, method) = Method::parse(&method_name, params);
                Self::Request(Request {
                    id,
                    method_name,
                    meta,
                    method,
                })
            }
            (Some(_), None) if raw.id.is_some() => {
                invalid("An id is a number or a string of at most 1,024 bytes.")
            }
            (Some(method), None) => Self::Notification(match &*method {
                "notifications/initialized" => Notification::Initialized,
                "notifications/cancelled" => match from_object(params) {
                    Ok(CancelledParams {
                        request_id: Some(id),
                    }) if is_id(id) => Notification::Cancelled(id),
                    _ => Notification::Other,
                },
                _ => Notification::Other,
            }),
            (None, _) => {
                let outcome = match (raw.result, raw.error) {
                    (_, Some(error)) => Err(value(error)),
                    (Some(result), None) => Ok(value(result)),
                    (None, None) => return invalid("A request needs a method, as a string."),
                };
                Self::Response { id, outcome }
            }
        }
    }
}

/// The id of a message that is too large or too deep to parse. The rest is skipped, not kept.
pub fn read_id(message: &mut dyn Read) -> Option<Box<RawValue>> {
    #[derive(Deserialize)]
    struct OnlyId {
        id: Box<RawValue>,
    }
    let OnlyId { id } = serde_json::from_reader(message).ok()?;
    is_id(&id).then_some(id)
}
