//! Writes the responses, notifications and requests that the server sends.

use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use super::{error::RpcError, json::RequestId, params::ListKind, quote::quote, revision::Revision};
use crate::api::{Content, ToolError, error::ERROR_KEY};

/// The capacity to reserve for the JSON-RPC fields around a result.
const ENVELOPE_BYTES: usize = 320;

/// A JSON-RPC response, with the facts that HTTP turns into a status and headers.
pub struct Reply {
    pub json: Vec<u8>,
    pub status: u16,
    /// With 401 or 403, the scope that would have let the caller in.
    pub scope: Option<String>,
    /// With 429 or 503, how long the client should wait.
    pub retry_after_secs: u32,
    /// Its part of the memory budget, which a transport keeps until it has written the reply.
    pub memory: Option<Box<dyn Send + Sync>>,
}

impl Reply {
    pub fn ok(json: Vec<u8>) -> Self {
        Self {
            json,
            status: 200,
            scope: None,
            retry_after_secs: 0,
            memory: None,
        }
    }

    /// An empty reply (202), for a message that needs no response.
    pub fn accepted() -> Self {
        Self {
            status: 202,
            ..Self::ok(Vec::new())
        }
    }

    /// Whether the caller was refused for lack of credentials or of a scope.
    pub fn is_denial(&self) -> bool {
        matches!(self.status, 401 | 403)
    }
}

impl RpcError {
    #[doc(hidden)]
    pub fn reply(self, id: Option<RequestId<'_>>) -> Reply {
        #[derive(Serialize)]
        struct Response<'a> {
            jsonrpc: &'static str,
            #[serde(skip_serializing_if = "Option::is_none")]
            id: Option<RequestId<'a>>,
            error: &'a RpcError,
        }

        Reply {
            json: encode(&Response {
                jsonrpc: "2.0",
                id,
                error: &self,
            }),
            status: self.status,
            scope: self.scope,
            retry_after_secs: self.retry_after_secs,
            memory: None,
        }
    }
}

/// How long a 2026 client may keep a result, and whether it may share it between users.
#[derive(Clone, Copy)]
pub struct CachePolicy {
    pub ttl_ms: u32,
    pub is_public: bool,
}

impl CachePolicy {
    /// For a result that may differ by caller and from one request to the next.
    pub const NONE: Self = Self {
        ttl_ms: 0,
        is_public: false,
    };
}

/// Answers one request, in its revision.
#[derive(Clone, Copy)]
pub struct Responder<'a> {
    pub id: RequestId<'a>,
    pub revision: Revision,
    /// The `_meta` of every 2026 result.
    pub meta: &'a RawValue,
}

/// Results are the only JSON that is joined by hand. Their fixed parts and their lists are ready as
/// text, and serde would escape or parse them again.
impl Responder<'_> {
    pub fn complete(self, result: &impl Serialize, cache: Option<CachePolicy>) -> Reply {
        self.respond("complete", 0, cache, |json| write(json, result))
    }

    /// A tool's result of one text block.
    pub fn text(self, text: &str) -> Reply {
        self.one_block(text, ["", ""])
    }

    /// The result of a tool that has failed, with `blocks` after the error's text.
    ///
    /// The error's fields go in `_meta`. In `structuredContent`, the TypeScript SDK's client would
    /// check them against the tool's output schema, and throw.
    pub fn failure(self, error: &ToolError, blocks: &[Value]) -> Reply {
        let text = error.to_string();
        let mut reply = self.respond("complete", text.len() * 2, None, |json| {
            join(json, [r#"{"content":[{"type":"text","text":"#]);
            quote(json, &text);
            json.push(b'}');
            for block in blocks {
                json.push(b',');
                write(json, block);
            }
            join(json, [r#"],"isError":true}"#]);
        });
        // A 2026 result ends with its `_meta`, which is opened again. Any other has none yet.
        let (closed, opening) = if self.revision.is_modern() {
            ("}}}", ",")
        } else {
            ("}}", r#","_meta":{"#)
        };
        let json = &mut reply.json;
        json.truncate(json.len() - closed.len());
        join(json, [opening, r#"""#, ERROR_KEY, r#"":"#]);
        write(json, &error.fields());
        for (key, value) in error.verbatim_meta().into_iter().flatten() {
            json.push(b',');
            quote(json, key);
            json.push(b':');
            write(json, value);
        }
        join(json, ["}}}"]);
        reply
    }

    /// A typed result. It is sent twice: as `structuredContent`, and as text for clients that read
    /// only that.
    pub fn structured(self, object: &str) -> Reply {
        if self.revision.has_structured_output() {
            self.one_block(object, [r#","structuredContent":"#, object])
        } else {
            self.text(object)
        }
    }

    /// Content blocks beside a typed result, for a revision that has structured content.
    pub fn content_and_structured(self, blocks: &[Content], object: &str) -> Reply {
        self.respond("complete", object.len(), None, |json| {
            join(json, [r#"{"content":"#]);
            write(json, blocks);
            join(json, [r#","structuredContent":"#, object, "}"]);
        })
    }

    /// `items` are JSON objects, with commas between them.
    pub fn list(
        self,
        list: ListKind,
        items: &str,
        next_cursor: Option<&str>,
        cache: CachePolicy,
    ) -> Reply {
        self.respond("complete", items.len(), Some(cache), |json| {
            join(json, [r#"{""#, list.key(), r#"":["#, items, "]"]);
            if let Some(cursor) = next_cursor {
                join(json, [r#","nextCursor":"#]);
                write(json, cursor);
            }
            json.push(b'}');
        })
    }

    /// A result of another type than `complete`, such as `input_required`.
    pub fn raw(self, result_type: &'static str, fields: &Value) -> Reply {
        self.respond(result_type, 0, None, |json| write(json, fields))
    }

    pub fn error(self, error: RpcError) -> Reply {
        error.reply(Some(self.id))
    }

    fn one_block(self, text: &str, [key, value]: [&str; 2]) -> Reply {
        let size = text.len() + text.len() / 8 + value.len() * 9 / 8;
        self.respond("complete", size, None, |json| {
            join(json, [r#"{"content":[{"type":"text","text":"#]);
            quote(json, text);
            join(json, ["}]", key, value, "}"]);
        })
    }

    /// Writes the response around the JSON object that `result` writes.
    fn respond(
        self,
        result_type: &'static str,
        size: usize,
        cache: Option<CachePolicy>,
        result: impl FnOnce(&mut Vec<u8>),
    ) -> Reply {
        let mut json = Vec::with_capacity(size + ENVELOPE_BYTES);
        join(
            &mut json,
            [r#"{"jsonrpc":"2.0","id":"#, self.id.get(), r#","result":"#],
        );
        result(&mut json);
        if self.revision.is_modern() {
            self.add_modern_fields(&mut json, result_type, cache);
        }
        json.push(b'}');
        Reply::ok(json)
    }

    /// Adds the fields that revision 2026-07-28 requires to the object that `json` ends with.
    fn add_modern_fields(self, json: &mut Vec<u8>, result_type: &str, cache: Option<CachePolicy>) {
        json.pop();
        if !json.ends_with(b"{") {
            json.push(b',');
        }
        if let Some(CachePolicy { ttl_ms, is_public }) = cache {
            let scope = if is_public { "public" } else { "private" };
            join(json, [r#""ttlMs":"#]);
            write(json, &ttl_ms);
            join(json, [r#","cacheScope":""#, scope, r#"","#]);
        }
        join(json, [r#""resultType":""#, result_type, r#"","#]);
        join(json, [r#""_meta":"#, self.meta.get(), "}"]);
    }
}

pub fn notification(method: &str, params: &impl Serialize) -> Vec<u8> {
    #[derive(Serialize)]
    struct Notification<'a, T> {
        jsonrpc: &'static str,
        method: &'a str,
        params: T,
    }

    encode(&Notification {
        jsonrpc: "2.0",
        method,
        params,
    })
}

pub fn request(id: &str, method: &str, params: &Value) -> Vec<u8> {
    encode(&json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }))
}

/// Appends text that is JSON already. It is inlined so that constant parts are copied without a
/// call.
#[inline(always)]
fn join<const N: usize>(json: &mut Vec<u8>, parts: [&str; N]) {
    for part in parts {
        json.extend_from_slice(part.as_bytes());
    }
}

fn write(json: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    serde_json::to_writer(json, value).expect("protocol values serialise");
}

fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut json = Vec::with_capacity(ENVELOPE_BYTES);
    write(&mut json, message);
    json
}
