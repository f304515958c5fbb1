//! What a client sends. A message borrows from its bytes.

use std::io::Read;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, error::Category, value::RawValue};

use super::{
    error::RpcError,
    json::{Id, Text, from_object, is_id, present},
    params::{Cancelled, Meta, Method},
};

const MOST_IN_A_BATCH: usize = 32;

pub(crate) enum Packet<'a> {
    One(Message<'a>),
    Batch(Vec<Message<'a>>),
}

pub(crate) enum Message<'a> {
    Request(Box<Request<'a>>),
    Notification(Notification<'a>),
    /// The answer to a request of ours.
    Response {
        id: Option<Id<'a>>,
        outcome: Result<Value, Value>,
    },
    Invalid {
        id: Option<Id<'a>>,
        error: RpcError,
    },
}

pub(crate) enum Notification<'a> {
    Cancelled(Id<'a>),
    Initialized,
    Other,
}

pub(crate) struct Request<'a> {
    pub id: Id<'a>,
    pub method_name: Text<'a>,
    pub meta: Meta<'a>,
    /// Or why the params could not be read.
    pub method: Result<Method<'a>, String>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Envelope<'a> {
    jsonrpc: Option<&'a RawValue>,
    #[serde(default, deserialize_with = "present")]
    id: Option<&'a RawValue>,
    method: Option<&'a RawValue>,
    params: Option<&'a RawValue>,
    result: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

impl<'a> Packet<'a> {
    pub fn parse(bytes: &'a [u8]) -> Self {
        let refuse = |error| Self::One(Message::Invalid { id: None, error });
        let text = match std::str::from_utf8(bytes) {
            Ok(text) => text.trim_start_matches('\u{feff}').trim_ascii_start(),
            Err(error) => return refuse(RpcError::parse(error)),
        };
        if !text.starts_with('[') {
            return Self::One(Message::parse(text));
        }
        match serde_json::from_str::<Vec<&RawValue>>(text) {
            Ok(items) if (1..=MOST_IN_A_BATCH).contains(&items.len()) => Self::Batch(
                items
                    .iter()
                    .map(|item| Message::parse(item.get()))
                    .collect(),
            ),
            Ok(_) => refuse(RpcError::invalid_request(format!(
                "A batch holds from 1 to {MOST_IN_A_BATCH} messages."
            ))),
            Err(error) => refuse(RpcError::parse(error)),
        }
    }
}

impl<'a> Message<'a> {
    fn parse(text: &'a str) -> Self {
        from_object(text).map(Self::classify).unwrap_or_else(|_| {
            let error = match serde_json::from_str::<IgnoredAny>(text) {
                Err(error) if error.classify() != Category::Data => RpcError::parse(error),
                _ => RpcError::invalid_request("A message is a JSON object with each key once."),
            };
            Self::Invalid { id: None, error }
        })
    }

    fn classify(envelope: Envelope<'a>) -> Self {
        let text = |raw: Option<&'a RawValue>| serde_json::from_str::<Text>(raw?.get()).ok();
        let value = |raw: &RawValue| serde_json::from_str(raw.get()).unwrap_or_default();
        let id = envelope.id.filter(|id| is_id(id));
        let invalid = |message| Self::Invalid {
            id,
            error: RpcError::invalid_request(message),
        };
        if text(envelope.jsonrpc).as_deref() != Some("2.0") {
            return invalid(r#"A message needs "jsonrpc": "2.0"."#);
        }
        let params = envelope.params.map_or("{}", RawValue::get);
        match (text(envelope.method), id) {
            (Some(method_name), Some(id)) => {
                let (meta, method) = Method::parse(&method_name, params);
                Self::Request(Box::new(Request {
                    id,
                    method_name,
                    meta,
                    method,
                }))
            }
            (Some(_), None) if envelope.id.is_some() => {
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
            (None, _) => match (envelope.result, envelope.error) {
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
pub(crate) fn id_in(message: impl Read) -> Option<Box<RawValue>> {
    #[derive(Deserialize)]
    struct OnlyId {
        id: Box<RawValue>,
    }
    let OnlyId { id } = serde_json::from_reader(message).ok()?;
    is_id(&id).then_some(id)
}
