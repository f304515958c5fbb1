//! What a client sends. A message borrows from its bytes.

use std::{fmt, io::Read};

use serde::{
    Deserialize,
    de::{Error, IgnoredAny, MapAccess, Visitor},
};
use serde_json::{Value, error::Category, value::RawValue};

use super::{
    error::RpcError,
    json::{RequestId, Seed, Text, from_object, from_text, is_id, present},
    params::{Cancelled, Method, ParamsOf, RequestMeta},
};

const MAX_IN_A_BATCH: usize = 32;

#[allow(clippy::large_enum_variant, reason = "the large one is the usual one")]
pub enum IncomingJson<'a> {
    One(RpcMessage<'a>),
    Batch(Vec<RpcMessage<'a>>),
}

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

pub enum Notification<'a> {
    Cancelled(RequestId<'a>),
    Initialized,
    Other,
}

pub struct Request<'a> {
    pub id: RequestId<'a>,
    pub method_name: Text<'a>,
    pub meta: RequestMeta<'a>,
    /// Or why the params could not be read.
    pub method: Result<Method<'a>, String>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct RawMessage<'a> {
    jsonrpc: Option<&'a RawValue>,
    #[serde(default, deserialize_with = "present")]
    id: Option<&'a RawValue>,
    method: Option<&'a RawValue>,
    params: Option<&'a RawValue>,
    result: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

/// Reads a sound request whose method comes before its params, as clients write it, in one pass.
/// The [`RawMessage`] reads any message, but passes over the params three times.
struct SinglePassRequest;

impl<'de> Visitor<'de> for SinglePassRequest {
    type Value = Request<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a request")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Request<'de>, A::Error> {
        let (mut version, mut id, mut name, mut params) = (None::<Text>, None, None::<Text>, None);
        while let Some(key) = map.next_key::<Text>()? {
            match (&*key, &name) {
                ("jsonrpc", _) if version.is_none() => version = Some(map.next_value()?),
                ("id", _) if id.is_none() => id = Some(map.next_value()?),
                ("method", None) => name = Some(map.next_value()?),
                ("params", Some(name)) if params.is_none() => {
                    params = Some(map.next_value_seed(Seed(ParamsOf(name)))?);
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
            Ok(items) if (1..=MAX_IN_A_BATCH).contains(&items.len()) => Self::Batch(
                items
                    .iter()
                    .map(|item| RpcMessage::parse(item.get()))
                    .collect(),
            ),
            Ok(_) => refuse(RpcError::invalid_request(format!(
                "A batch holds from 1 to {MAX_IN_A_BATCH} messages."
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
        let text = |raw: Option<&'a RawValue>| serde_json::from_str::<Text>(raw?.get()).ok();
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
                    Ok(Cancelled {
                        request_id: Some(id),
                    }) if is_id(id) => Notification::Cancelled(id),
                    _ => Notification::Other,
                },
                _ => Notification::Other,
            }),
            (None, _) => match (raw.result, raw.error) {
                (Some(result), None) => Self::Response {
                    id,
                    outcome: Ok(value(result)),
                },
                (_, Some(error)) => Self::Response {
                    id,
                    outcome: Err(value(error)),
                },
                (None, None) => invalid("A request needs a method, as a string."),
            },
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
