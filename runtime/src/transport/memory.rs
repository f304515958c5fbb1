//! A client in the server's own process, for the command line and for tests.

use std::sync::Arc;

use http::request::Parts;
use serde::Deserialize;
use serde_json::{Value, json};
use toolrack_core::{
    Caller, Connection,
    internal::{Driver, Peer, Revision},
    util::decode,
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

#[derive(Clone)]
pub(crate) struct LocalClient {
    pub driver: Arc<Driver>,
    pub caller: Caller,
    /// What a test has made up for the function to read.
    pub http: Option<Arc<Parts>>,
    has_timeout: bool,
}

impl LocalClient {
    /// The local user.
    pub fn new(driver: Arc<Driver>) -> Self {
        Self {
            driver,
            caller: Caller::local(),
            http: None,
            has_timeout: true,
        }
    }

    /// Calls a tool. It has no timeout, so even a task runs as an ordinary call.
    pub async fn call(
        &self,
        params: Value,
        answers: &[Value],
        on_notification: impl FnMut(Value),
    ) -> Result<Value, Value> {
        let waiting = Self {
            has_timeout: false,
            ..self.clone()
        };
        waiting
            .request("tools/call", params, answers, on_notification)
            .await
    }

    /// Sends a request and gives each question the next of `answers`. Returns the result or the
    /// JSON-RPC error. With no answers to give, it declares no capability.
    pub async fn request(
        &self,
        method: &str,
        mut params: Value,
        answers: &[Value],
        mut on_notification: impl FnMut(Value),
    ) -> Result<Value, Value> {
        let capabilities = match answers {
            [] => json!({}),
            _ => json!({ "elicitation": { "form": {}, "url": {} }, "sampling": {}, "roots": {} }),
        };
        let given = params["_meta"].take();
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": Revision::July2026.name(),
            "io.modelcontextprotocol/clientCapabilities": capabilities,
            "io.modelcontextprotocol/logLevel": "debug",
            "progressToken": 1,
        });
        for (key, value) in given.as_object().into_iter().flatten() {
            params["_meta"][key] = value.clone();
        }
        let connection = self.connect();
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        connection.send(request.to_string().as_bytes()).await;
        let mut answers = answers.iter();
        loop {
            let mut message = parse(&connection.recv().await.unwrap_or_default());
            match (message.get("method"), message.get("id")) {
                (Some(_), None) => on_notification(message),
                (Some(_), Some(id)) => {
                    let Some(answer) = answers.next() else {
                        let why =
                            format!("No answer is left for the question {}", message["params"]);
                        return Err(json!({ "code": -32021, "message": why }));
                    };
                    let response =
                        json!({ "jsonrpc": "2.0", "id": id, "result": respond(&message, answer) });
                    connection.send(response.to_string().as_bytes()).await;
                }
                (None, _) if message["result"].is_null() => return Err(message["error"].take()),
                (None, _) => return Ok(message["result"].take()),
            }
        }
    }

    /// The text blocks of a tool's result, or the message of an error.
    pub fn text_of(reply: &Result<Value, Value>) -> String {
        match reply {
            Ok(result) => {
                let blocks = result["content"].as_array().into_iter().flatten();
                blocks
                    .filter_map(|block| block["text"].as_str())
                    .collect::<Vec<_>>()
                    .join("\n")
            }
            Err(error) => error["message"].as_str().unwrap_or_default().to_owned(),
        }
    }

    fn connect(&self) -> Connection {
        let peer = Peer {
            http: self.http.clone(),
            mirrors: false,
            is_in_process: true,
            has_timeout: self.has_timeout,
            ..self.driver.direct_peer(self.caller.clone())
        };
        Connection::new(self.driver.clone(), peer)
    }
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
