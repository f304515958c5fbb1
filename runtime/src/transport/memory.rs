//! A client in the server's own process, at the level of JSON-RPC.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, OptionFuture},
};
use http::request::Parts;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use toolrack_core::{
    Caller, Connection,
    internal::{Driver, Peer, Revision},
    util::{decode, lock},
};

/// One progress report of a call.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Progress {
    /// The steps that are finished.
    #[serde(rename = "progress")]
    pub done: usize,
    /// All of the steps, if the tool knows.
    pub total: Option<usize>,
    /// What the tool is doing; may be empty.
    #[serde(default)]
    pub message: String,
}

/// Gives the result for a question of the server, or the JSON-RPC error that ends the request.
pub(crate) type Answerer =
    Arc<dyn Fn(Value) -> BoxFuture<'static, Result<Value, Value>> + Send + Sync>;

/// Who answers each kind of question. The client declares only the kinds that have somebody.
#[derive(Clone, Default)]
pub(crate) struct Answerers {
    pub elicitation: Option<Answerer>,
    pub sampling: Option<Answerer>,
    pub roots: Option<Answerer>,
}

impl Answerers {
    /// Gives each question, of whatever kind, the next of `answers`.
    pub fn scripted(answers: &[Value]) -> Self {
        if answers.is_empty() {
            return Self::default();
        }
        let left = Mutex::new(Vec::from(answers).into_iter());
        let next: Answerer = Arc::new(move |question| {
            let params = &question["params"];
            let response = match lock(&left).next() {
                Some(answer) => Ok(respond(&question, &answer)),
                None => Err(unanswered(&format!(
                    "No answer is left for the question {params}"
                ))),
            };
            async { response }.boxed()
        });
        Self {
            elicitation: Some(next.clone()),
            sampling: Some(next.clone()),
            roots: Some(next),
        }
    }

    fn capabilities(&self) -> Value {
        let mut capabilities = json!({});
        if self.elicitation.is_some() {
            capabilities["elicitation"] = json!({ "form": {}, "url": {} });
        }
        if self.sampling.is_some() {
            capabilities["sampling"] = json!({});
        }
        if self.roots.is_some() {
            capabilities["roots"] = json!({});
        }
        capabilities
    }

    /// The JSON-RPC response to a request of the server.
    async fn answer(&self, question: Value) -> Result<Value, Value> {
        let answerer = match question["method"].as_str() {
            Some("sampling/createMessage") => &self.sampling,
            Some("roots/list") => &self.roots,
            _ => &self.elicitation,
        };
        let Some(answerer) = answerer else {
            return Err(unanswered("This client cannot answer such a question."));
        };
        let id = question["id"].clone();
        Ok(json!({ "jsonrpc": "2.0", "id": id, "result": answerer(question).await? }))
    }
}

/// The error of a request whose question got no answer.
pub(crate) fn unanswered(why: &str) -> Value {
    json!({ "code": -32021, "message": why })
}

/// The reply to a request that has succeeded.
#[derive(Clone)]
pub(crate) struct Success {
    pub result: Value,
    json: Vec<u8>,
}

impl Success {
    /// The member of the result at this path, as the server wrote it. In `result`, an integer beyond
    /// 64 bits is rounded.
    pub fn json_at(&self, path: &[&str]) -> Option<&str> {
        let mut json = str::from_utf8(&self.json).ok()?;
        for key in ["result"].iter().chain(path) {
            let members: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
            json = members.get(*key).copied()?.get();
        }
        Some(json)
    }
}

impl std::fmt::Debug for Success {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.result.fmt(f)
    }
}

#[derive(Clone)]
pub(crate) struct LocalClient {
    pub driver: Arc<Driver>,
    pub caller: Caller,
    /// The request that the function reads headers and extensions from.
    pub http: Option<Arc<Parts>>,
    /// A test's caller is made up, so neither the rate limit nor their expiry applies.
    pub is_test: bool,
    /// Without one, even a task runs as an ordinary call.
    pub has_timeout: bool,
}

impl LocalClient {
    /// The local user.
    pub fn new(driver: Arc<Driver>) -> Self {
        Self {
            driver,
            caller: Caller::local(),
            http: None,
            is_test: false,
            has_timeout: true,
        }
    }

    /// Calls a tool, gives each question the next of `answers`, and waits even for a task.
    #[cfg(feature = "cli")]
    pub async fn call(
        &self,
        params: Value,
        answers: &[Value],
        on_notification: impl FnMut(Value),
    ) -> Result<Success, Value> {
        let waiting = Self {
            has_timeout: false,
            ..self.clone()
        };
        let answerers = Answerers::scripted(answers);
        waiting
            .request("tools/call", params, &answerers, on_notification)
            .await
    }

    /// Sends a request, and returns the result or the JSON-RPC error.
    pub async fn request(
        &self,
        method: &str,
        mut params: Value,
        answerers: &Answerers,
        mut on_notification: impl FnMut(Value),
    ) -> Result<Success, Value> {
        if !params.is_object() && !params.is_null() {
            let why = "Invalid params: they must be an object.";
            return Err(json!({ "code": -32602, "message": why }));
        }
        let given = params["_meta"].take();
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": Revision::July2026.name(),
            "io.modelcontextprotocol/clientCapabilities": answerers.capabilities(),
            "io.modelcontextprotocol/logLevel": "debug",
            "progressToken": 1,
        });
        for (key, value) in given.as_object().into_iter().flatten() {
            params["_meta"][key] = value.clone();
        }
        let connection = self.connect();
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        connection.send(request.to_string().as_bytes()).await;
        let mut answer = None;
        loop {
            // The server may give a question up while its answer is awaited, so both are polled.
            let received = tokio::select! {
                biased;
                Some(response) = OptionFuture::from(answer.as_mut()) => {
                    answer = None;
                    connection.send(Value::to_string(&response?).as_bytes()).await;
                    continue;
                }
                received = connection.recv() => received,
            };
            let Some(json) = received else {
                return Err(json!({ "code": 503, "message": "The server has shut down." }));
            };
            let mut message = parse(&json);
            match (message.get("method"), message.get("id")) {
                (Some(_), None) => on_notification(message),
                (Some(_), Some(_)) => answer = Some(answerers.answer(message).boxed()),
                (None, _) if message["result"].is_null() => return Err(message["error"].take()),
                (None, _) => {
                    let result = message["result"].take();
                    return Ok(Success { result, json });
                }
            }
        }
    }

    fn connect(&self) -> Connection {
        let mut peer = Peer {
            http: self.http.clone(),
            mirrors: false,
            is_in_process: true,
            is_test: self.is_test,
            has_timeout: self.has_timeout,
            ..self.driver.direct_peer(self.caller.clone())
        };
        if !self.is_test && !self.caller.is_local() {
            let limits = &self.driver.pipeline.limits;
            peer.quota = limits.remote_quota(&self.caller, None, false);
        }
        Connection::new(self.driver.clone(), peer)
    }
}

/// The text blocks of a tool's result, with a line break between them.
pub(crate) fn text_of_result(result: &Value) -> String {
    let blocks = result["content"].as_array().into_iter().flatten();
    let texts: Vec<_> = blocks.filter_map(|block| block["text"].as_str()).collect();
    texts.join("\n")
}

/// Puts a bare answer in the shape that its question expects. Null declines a form.
pub(crate) fn respond(question: &Value, answer: &Value) -> Value {
    match (question["method"].as_str(), answer) {
        (Some("sampling/createMessage"), text) => {
            json!({ "role": "assistant", "model": "scripted", "content": { "type": "text", "text": text } })
        }
        (Some("roots/list"), roots) => json!({ "roots": roots }),
        (_, Value::Null) => json!({ "action": "decline" }),
        (_, consent) if question["params"]["mode"] == "url" => {
            json!({ "action": if consent == false { "decline" } else { "accept" } })
        }
        (_, Value::Object(form)) => json!({ "action": "accept", "content": form }),
        (_, lone) => {
            let fields = question["params"]["requestedSchema"]["properties"].as_object();
            let field = fields
                .and_then(|fields| fields.keys().next())
                .cloned()
                .unwrap_or_default();
            json!({ "action": "accept", "content": { field: lone } })
        }
    }
}

fn parse(json: &[u8]) -> Value {
    decode(json).unwrap_or_else(
        |error| json!({ "error": { "code": -32700, "message": error.to_string() } }),
    )
}
