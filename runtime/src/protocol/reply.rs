//! JSON-RPC replies, written straight into their bytes.

use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use super::Revision;

/// A request's id, as the JSON text that it came in.
pub(crate) type Id<'a> = &'a RawValue;

pub(crate) struct Reply {
    pub json: Vec<u8>,
    pub verdict: Verdict,
}

/// What a transport with statuses needs to know about a reply.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verdict {
    /// A result, or an error that is the request's ordinary answer.
    Answered,
    Malformed,
    NoSuchMethod,
    /// The caller is anonymous, or lacks this scope.
    Denied {
        scope: Option<&'static str>,
    },
    TooLarge,
    TooSlow,
    RateLimited,
    Busy,
}

#[derive(Debug, Serialize)]
pub(crate) struct RpcError {
    code: i32,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Box<Value>>,
    #[serde(skip)]
    pub verdict: Verdict,
}

impl RpcError {
    /// MCP reserves -32768 to -32000, so our own refusals take the HTTP status that names them,
    /// on every transport.
    pub fn refusal(status: u16, message: impl Into<String>) -> Self {
        Self::new(status.into(), Verdict::Malformed, message)
    }

    pub fn new(code: i32, verdict: Verdict, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            data: None,
            verdict,
        }
    }

    pub fn parse(why: impl std::fmt::Display) -> Self {
        Self::new(-32700, Verdict::Malformed, format!("Parse error: {why}"))
    }

    pub fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(-32600, Verdict::Malformed, message)
    }

    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(-32602, Verdict::Answered, message)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(-32603, Verdict::Answered, message)
    }

    pub fn header_mismatch(message: impl Into<String>) -> Self {
        Self::new(-32020, Verdict::Malformed, message)
    }

    pub fn no_such_method(method: &str, revision: Revision) -> Self {
        // To a 2025 client, 404 means that its session has expired.
        let verdict = if revision.is_modern() {
            Verdict::NoSuchMethod
        } else {
            Verdict::Answered
        };
        Self::new(
            -32601,
            verdict,
            format!("Method not found: {}", excerpt(method)),
        )
    }

    pub fn no_such_resource(message: String, uri: &str, revision: Revision) -> Self {
        let code = if revision.is_modern() { -32602 } else { -32002 };
        Self::new(code, Verdict::Answered, message).with_data(json!({ "uri": cut(uri, 2048) }))
    }

    pub fn unsupported_revision(requested: &str) -> Self {
        let message = format!("Unsupported protocol version: {}", excerpt(requested));
        let data = json!({ "supported": Revision::ALL.map(Revision::name), "requested": excerpt(requested) });
        Self::new(-32022, Verdict::Malformed, message).with_data(data)
    }

    pub fn too_large(message: String) -> Self {
        Self::new(413, Verdict::TooLarge, message)
    }

    pub fn busy(message: String) -> Self {
        Self::new(503, Verdict::Busy, message)
    }

    pub fn with_data(mut self, data: Value) -> Self {
        self.data = Some(Box::new(data));
        self
    }

    pub fn reply(&self, id: Option<Id<'_>>) -> Reply {
        let mut json = Writer::start(id, 256);
        json.raw(r#""error":"#).value(self).raw("}");
        Reply {
            json: json.0,
            verdict: self.verdict,
        }
    }
}

/// The start of a caller's text, for an error message.
pub(super) fn excerpt(text: &str) -> &str {
    cut(text, 200)
}

fn cut(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

pub(super) struct Writer(Vec<u8>);

impl Writer {
    fn start(id: Option<Id<'_>>, capacity: usize) -> Self {
        let mut json = Self(Vec::with_capacity(capacity));
        json.raw(r#"{"jsonrpc":"2.0","#);
        if let Some(id) = id {
            json.raw(r#""id":"#).raw(id.get()).raw(",");
        }
        json
    }

    /// Opens a result object whose fields take about `size` bytes.
    pub fn result(id: Id<'_>, size: usize) -> Self {
        let mut json = Self::start(Some(id), size + 320);
        json.raw(r#""result":{"#);
        json
    }

    pub fn notification(method: &str, params: &impl Serialize) -> Vec<u8> {
        let mut json = Self::start(None, 192);
        json.raw(r#""method":"#)
            .value(method)
            .raw(r#","params":"#)
            .value(params)
            .raw("}");
        json.0
    }

    #[inline]
    pub fn raw(&mut self, json: &str) -> &mut Self {
        self.0.extend_from_slice(json.as_bytes());
        self
    }

    pub fn value(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        serde_json::to_writer(&mut self.0, value).expect("protocol values serialise");
        self
    }

    /// Starts the next field of the result.
    #[inline]
    pub fn key(&mut self, key: &str) -> &mut Self {
        if self.0.last() != Some(&b'{') {
            self.0.push(b',');
        }
        self.raw("\"").raw(key).raw("\":")
    }

    pub fn cache_hints(&mut self, revision: Revision, ttl_ms: u32, public: bool) {
        if revision.is_modern() {
            self.key("ttlMs").value(&ttl_ms);
            self.key("cacheScope")
                .value(if public { "public" } else { "private" });
        }
    }

    /// Closes the result. `tail` is the server's `_meta`.
    pub fn finish(mut self, revision: Revision, result_type: &str, tail: &str) -> Reply {
        if revision.is_modern() {
            self.key("resultType")
                .raw("\"")
                .raw(result_type)
                .raw("\",")
                .raw(tail);
        }
        self.raw("}}");
        Reply {
            json: self.0,
            verdict: Verdict::Answered,
        }
    }
}
