//! The little that the proxies must know of MCP's messages.

use serde_json::{Value, json};

pub const LISTEN: &str = "subscriptions/listen";
const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
const INTERNAL_ERROR: i32 = -32603;

/// For a request whose server has exited after it was sent.
pub const INTERRUPTED: &str = "The server stopped before it answered, so this may or may not have taken effect. It was not sent again. The server's log has the cause.";

/// For a request that no server has got.
pub const UNREACHABLE: &str = "The server has stopped, so nothing was run. Its log has the cause.";

/// Each list, and its key in the filter of `subscriptions/listen`.
const LISTS: [(&str, &str); 3] = [
    ("tools", "toolsListChanged"),
    ("prompts", "promptsListChanged"),
    ("resources", "resourcesListChanged"),
];

/// One message or a batch. What is not JSON is null here, and is for the server to refuse.
pub struct Message(Value);

impl Message {
    pub fn parse(bytes: &[u8]) -> Self {
        Self(serde_json::from_slice(bytes).unwrap_or_default())
    }

    fn parts(&self) -> &[Value] {
        match &self.0 {
            Value::Array(parts) => parts,
            one => std::slice::from_ref(one),
        }
    }

    fn requests(&self) -> impl Iterator<Item = &Value> {
        let is_request = |part: &&Value| part["method"].is_string() && !part["id"].is_null();
        self.parts().iter().filter(is_request)
    }

    /// The method, unless it is a batch or a reply.
    pub fn method(&self) -> &str {
        self.0["method"].as_str().unwrap_or_default()
    }

    /// The id, unless it is a batch or a notification.
    pub fn id(&self) -> Option<&Value> {
        self.0.get("id")
    }

    pub fn param(&self, name: &str) -> &Value {
        &self.0["params"][name]
    }

    /// The same request under another id.
    pub fn with_id(&self, id: &str) -> Value {
        let mut request = self.0.clone();
        request["id"] = id.into();
        request
    }

    pub fn json(&self) -> &Value {
        &self.0
    }

    pub fn has_requests(&self) -> bool {
        self.requests().next().is_some()
    }

    /// Whether it is the reply to a request, such as the answer to a server's question.
    pub fn is_reply(&self) -> bool {
        let is_reply = |part: &Value| part.get("id").is_some() && part.get("method").is_none();
        self.parts().first().is_some_and(is_reply)
    }

    pub fn is_reply_to(&self, request: &Self) -> bool {
        let is_answered = |asked: &Value| self.parts().iter().any(|it| it["id"] == asked["id"]);
        self.is_reply() && request.requests().any(is_answered)
    }

    /// The id of the request that it cancels.
    pub fn cancelled_id(&self) -> Option<&Value> {
        (self.method() == "notifications/cancelled").then(|| self.param("requestId"))
    }

    /// Whether it runs one of the user's functions, which an old build must not.
    pub fn is_call(&self) -> bool {
        let is_call = |it| matches!(it, Some("tools/call" | "prompts/get" | "resources/read"));
        self.requests().any(|it| is_call(it["method"].as_str()))
    }

    /// The reply that fails each of its requests. A tool fails with a result, which its model reads.
    pub fn failure(&self, why: &str) -> Value {
        let reply = |request: &Value| {
            if request["method"] != "tools/call" {
                let error = json!({ "code": INTERNAL_ERROR, "message": why });
                return json!({ "jsonrpc": "2.0", "id": request["id"], "error": error });
            }
            let mut result =
                json!({ "content": [{ "type": "text", "text": why }], "isError": true });
            if request["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"].is_string() {
                result["resultType"] = "complete".into();
            }
            json!({ "jsonrpc": "2.0", "id": request["id"], "result": result })
        };
        match &self.0 {
            Value::Array(_) => self.requests().map(reply).collect(),
            request => reply(request),
        }
    }

    /// The id of the `subscriptions/listen` that it acknowledges.
    pub fn acknowledged_id(&self) -> Option<&Value> {
        (self.method() == ACKNOWLEDGED).then(|| &self.param("_meta")[SUBSCRIPTION_ID])
    }

    /// What tells the listener that this acknowledges to fetch its lists again.
    pub fn changes_for_listener(&self) -> Vec<Value> {
        let accepted = LISTS
            .iter()
            .filter(|(_, key)| self.param("notifications")[key] == true);
        let params = json!({ "_meta": { SUBSCRIPTION_ID: self.acknowledged_id() } });
        accepted
            .map(|(list, _)| list_changed(list, &params))
            .collect()
    }
}

/// What tells the session of a 2025 client to fetch its lists again.
pub fn changes_for_session() -> Vec<Value> {
    LISTS.map(|(list, _)| list_changed(list, &json!({}))).into()
}

fn list_changed(list: &str, params: &Value) -> Value {
    let method = format!("notifications/{list}/list_changed");
    json!({ "jsonrpc": "2.0", "method": method, "params": params })
}
