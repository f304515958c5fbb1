//! The envelopes of what we send.

use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    error::RpcError, json::Id, results::InputRequired, revision::Revision, tasks::TaskFields,
};

/// A JSON-RPC response, with what a transport that has statuses needs to know of it.
pub(crate) struct Reply {
    pub json: Vec<u8>,
    pub status: u16,
    /// With 401 or 403, the scope that would have let the caller in.
    pub scope: Option<String>,
}

impl Reply {
    pub fn ok(json: Vec<u8>) -> Self {
        Self {
            json,
            status: 200,
            scope: None,
        }
    }

    /// No JSON-RPC message at all, for one that needed none.
    pub fn accepted() -> Self {
        Self {
            status: 202,
            ..Self::ok(Vec::new())
        }
    }

    pub fn is_denial(&self) -> bool {
        matches!(self.status, 401 | 403)
    }
}

impl RpcError {
    pub fn reply(self, id: Option<Id<'_>>) -> Reply {
        #[derive(Serialize)]
        struct Response<'a> {
            jsonrpc: &'static str,
            #[serde(skip_serializing_if = "Option::is_none")]
            id: Option<Id<'a>>,
            error: &'a RpcError,
        }
        let (jsonrpc, error) = ("2.0", &self);
        Reply {
            json: encode(&Response { jsonrpc, id, error }, 0),
            status: self.status,
            scope: self.scope,
        }
    }
}

/// How long a 2026 client may keep a result, and whether it may share it between users.
#[derive(Clone, Copy)]
pub(crate) struct Cache {
    pub ttl_ms: u32,
    pub is_public: bool,
}

/// Answers one request, in its revision.
#[derive(Clone, Copy)]
pub(crate) struct Responder<'a> {
    pub id: Id<'a>,
    pub revision: Revision,
    /// The `_meta` of every 2026 result.
    pub meta: &'a RawValue,
}

/// A result with the fields that 2026-07-28 adds.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Stamped<'a, T> {
    #[serde(flatten)]
    result: &'a T,
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl_ms: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_scope: Option<&'static str>,
    result_type: &'static str,
    #[serde(rename = "_meta")]
    meta: &'a RawValue,
}

impl Responder<'_> {
    /// `size` is about how many bytes the result takes.
    pub fn complete(self, result: &impl Serialize, size: usize, cache: Option<Cache>) -> Reply {
        self.respond("complete", result, size, cache)
    }

    pub fn input_required(self, result: &InputRequired) -> Reply {
        self.respond("input_required", result, 0, None)
    }

    pub fn task(self, task: &TaskFields) -> Reply {
        self.respond("task", task, 0, None)
    }

    pub fn error(self, error: RpcError) -> Reply {
        error.reply(Some(self.id))
    }

    fn respond(
        self,
        result_type: &'static str,
        result: &impl Serialize,
        size: usize,
        cache: Option<Cache>,
    ) -> Reply {
        #[derive(Serialize)]
        struct Response<'a, T> {
            jsonrpc: &'static str,
            id: Id<'a>,
            result: T,
        }
        let (jsonrpc, id) = ("2.0", self.id);
        if !self.revision.is_modern() {
            return Reply::ok(encode(
                &Response {
                    jsonrpc,
                    id,
                    result,
                },
                size,
            ));
        }
        let result = Stamped {
            result,
            ttl_ms: cache.map(|cache| cache.ttl_ms),
            cache_scope: cache.map(|cache| if cache.is_public { "public" } else { "private" }),
            result_type,
            meta: self.meta,
        };
        Reply::ok(encode(
            &Response {
                jsonrpc,
                id,
                result,
            },
            size,
        ))
    }
}

#[derive(Serialize)]
struct Sent<'a, T> {
    jsonrpc: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    method: &'a str,
    params: T,
}

pub(crate) fn notification(method: &str, params: &impl Serialize) -> Vec<u8> {
    let (jsonrpc, id) = ("2.0", None);
    encode(
        &Sent {
            jsonrpc,
            id,
            method,
            params,
        },
        0,
    )
}

pub(crate) fn request(id: &str, method: &str, params: &impl Serialize) -> Vec<u8> {
    let (jsonrpc, id) = ("2.0", Some(id));
    encode(
        &Sent {
            jsonrpc,
            id,
            method,
            params,
        },
        0,
    )
}

fn encode(message: &impl Serialize, size: usize) -> Vec<u8> {
    let mut json = Vec::with_capacity(size + 320);
    serde_json::to_writer(&mut json, message).expect("protocol values serialise");
    json
}
