use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toolrack_core::{Caller, Primitive, StartupError};

use super::request::{parts_mut, set_header};
use crate::{
    server::{Builder, Mode, Server},
    transport::memory::{LocalClient, Progress},
};

/// A client of a server in the same process.
#[derive(Clone)]
pub struct TestClient {
    server: Server,
    client: LocalClient,
    answers: Vec<Value>,
}

impl Builder {
    /// Starts the server in memory and returns a client that acts as the local user. Only what
    /// [`setting`](Self::setting) gives is set: the process's environment is never read, and
    /// the store is in memory unless `MCP_STORE_URL` is given.
    pub async fn test_client(mut self) -> Result<TestClient, StartupError> {
        if self.settings.get("MCP_STORE_URL").is_none() && self.store.is_none() {
            self = self.setting("MCP_STORE_URL", "memory:");
        }
        let server = self.without_environment().start_as(Mode::Local).await?;
        Ok(server.client())
    }
}

impl Server {
    /// A client in this process, who acts as the local user.
    pub fn client(&self) -> TestClient {
        TestClient {
            server: self.clone(),
            client: LocalClient::new(self.driver().clone()),
            answers: Vec::new(),
        }
    }
}

impl TestClient {
    /// A client of every linked domain, with no settings. For settings, a ready-made state or
    /// middleware, use [`Builder::test_client`].
    ///
    /// # Panics
    ///
    /// If the server cannot start.
    pub async fn new() -> Self {
        Server::builder()
            .test_client()
            .await
            .unwrap_or_else(|error| panic!("{error}"))
    }

    /// Its server, to reach a domain's state, to refresh it, or to shut it down.
    pub fn server(&self) -> &Server {
        &self.server
    }

    /// Another client of the same server, who calls as `caller`.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// # use toolrack::{Caller, Ctx, Server, Tool, serde_json::{Value, json}};
    /// let tool = Tool::new("shop", "close_shop", "Closes the shop.").scope("shop:admin");
    /// let builder = Server::builder().tool(tool.handler(|_: Ctx, _: Value| async {}));
    /// let guest = builder.test_client().await.unwrap().as_caller(Caller::user("guest"));
    ///
    /// let result = guest.call("close_shop", json!({})).await;
    /// assert_eq!(result.error_code(), Some("INSUFFICIENT_SCOPE"));
    /// # }
    /// ```
    #[must_use]
    pub fn as_caller(&self, caller: Caller) -> Self {
        let mut other = self.clone();
        other.client.caller = caller;
        other
    }

    /// Another client of the same server, whose requests have this among their
    /// [headers](crate::Ctx::headers). It does not sign in with them: see
    /// [`as_caller`](Self::as_caller).
    ///
    /// # Panics
    ///
    /// If HTTP does not allow the name or the value.
    #[must_use]
    #[track_caller]
    pub fn with_header(&self, name: &str, value: &str) -> Self {
        let mut other = self.clone();
        set_header(&mut other.client.http, name, value);
        other
    }

    /// Another client of the same server, whose requests have this
    /// [extension](crate::Ctx::extension), as if an HTTP layer had added it.
    #[must_use]
    pub fn with_extension<T: Clone + Send + Sync + 'static>(&self, value: T) -> Self {
        let mut other = self.clone();
        parts_mut(&mut other.client.http).extensions.insert(value);
        other
    }

    /// Another client of the same server, who answers each call's questions with these, in order:
    /// the form's contents (or its one value) for `ask` and `confirm`, or null to decline; `true`
    /// for `ask_to_open`; a string for `sample`; a list of `{"uri": ...}` for `roots`.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// # use toolrack::{Ctx, Server, Tool, serde_json::{Value, json}};
    /// let tool = Tool::new("shop", "close_shop", "Closes the shop.")
    ///     .handler(|ctx: Ctx, _: Value| async move { ctx.confirm("Close it?").await });
    /// let client = Server::builder().tool(tool).test_client().await.unwrap();
    ///
    /// assert!(client.answering([true]).call("close_shop", json!({})).await.json::<bool>());
    /// # }
    /// ```
    #[must_use]
    pub fn answering(&self, answers: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        Self {
            answers: answers.into_iter().map(Into::into).collect(),
            ..self.clone()
        }
    }

    /// Calls a tool, and waits for its result even if it is a task.
    pub async fn call(&self, tool: &str, arguments: Value) -> TestResult {
        let mut progress = Vec::new();
        let mut logs = Vec::new();
        let record = |mut notification: Value| {
            let params = notification["params"].take();
            match notification["method"].as_str() {
                Some("notifications/progress") => progress.extend(serde_json::from_value(params)),
                _ => logs.push(params),
            }
        };
        let named = arguments["name"].as_str().map(str::to_owned);
        let params = json!({ "name": tool, "arguments": arguments });
        let reply = self.client.call(params, &self.answers, record).await;
        let endpoint = self.client.driver.pipeline.registry.everything();
        let function = endpoint.find(Primitive::Tool, tool);
        // A built-in tool of tool search returns the result of the tool that its `name` argument
        // names.
        let proxied = named.filter(|_| function.is_some_and(|tool| tool.is_built_in()));
        let function = proxied.map_or(function, |name| endpoint.find(Primitive::Tool, &name));
        TestResult {
            text: LocalClient::text_of(&reply),
            wrapped: function.is_some_and(|tool| tool.wraps_result()),
            reply,
            progress,
            logs,
        }
    }

    /// The tools that this caller is shown, as in `tools/list`.
    pub async fn tools(&self) -> Vec<Value> {
        let listed = self.request("tools/list", json!({})).await;
        let mut listed = listed.unwrap_or_else(|error| panic!("tools/list failed: {error}"));
        serde_json::from_value(listed["tools"].take()).expect("a list of tools")
    }

    /// Sends any request, such as `prompts/get`, and returns its result or its JSON-RPC error.
    /// The keys of a `_meta` in `params` replace the usual ones.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// # use toolrack::{Ctx, Server, Tool, serde_json::{Value, json}};
    /// # let tool = Tool::new("shop", "close_shop", "Closes.").handler(|_: Ctx, _: Value| async {});
    /// # let client = Server::builder().tool(tool).test_client().await.unwrap();
    /// let error = client.request("tools/call", json!({ "name": "no_such_tool" })).await.unwrap_err();
    /// assert_eq!(error["code"], -32602);
    /// # }
    /// ```
    pub async fn request(&self, method: &str, params: Value) -> Result<Value, Value> {
        self.client
            .request(method, params, &self.answers, drop)
            .await
    }
}

/// What one tool call gave.
///
/// ```
/// # #[tokio::main] async fn main() {
/// # use toolrack::{Ctx, Server, Tool, serde_json::{Value, json}};
/// let tool = Tool::new("shop", "count_teapots", "Counts.").handler(|ctx: Ctx, _: Value| async move {
///     ctx.progress(1, 1, "counted the shelf");
///     12_u32
/// });
/// let client = Server::builder().tool(tool).test_client().await.unwrap();
///
/// let result = client.call("count_teapots", json!({})).await;
/// assert_eq!(result.json::<u32>(), 12);
/// assert_eq!(result.progress()[0].message, "counted the shelf");
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct TestResult {
    reply: Result<Value, Value>,
    text: String,
    wrapped: bool,
    progress: Vec<Progress>,
    logs: Vec<Value>,
}

impl TestResult {
    /// The text of the result, or of the error.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The typed result, as the tool returned it.
    ///
    /// # Panics
    ///
    /// If the call failed, or its result is not a `T`.
    #[track_caller]
    pub fn json<T: DeserializeOwned>(&self) -> T {
        assert!(!self.is_error(), "the call failed: {}", self.text);
        let Some(structured) = self.raw().get("structuredContent") else {
            panic!("the result is not typed: {}", self.text);
        };
        match T::deserialize(if self.wrapped {
            &structured["result"]
        } else {
            structured
        }) {
            Ok(value) => value,
            Err(error) => panic!("{error}, in {structured}"),
        }
    }

    /// Whether the tool failed or the call was refused.
    pub fn is_error(&self) -> bool {
        self.error_code().is_some()
    }

    /// The code of the [`ToolError`](crate::ToolError). A call that was refused before its tool
    /// ran gives `UNAUTHORIZED`, `INSUFFICIENT_SCOPE` or `PROTOCOL_ERROR`.
    pub fn error_code(&self) -> Option<&str> {
        match &self.reply {
            Ok(result) if result["isError"] == true => self.text.split(':').next(),
            Ok(_) => None,
            Err(error) => Some(match error["code"].as_i64() {
                Some(401) => "UNAUTHORIZED",
                Some(403) => "INSUFFICIENT_SCOPE",
                _ => "PROTOCOL_ERROR",
            }),
        }
    }

    /// The progress that the tool reported.
    pub fn progress(&self) -> &[Progress] {
        &self.progress
    }

    /// The messages that the tool sent with `Ctx::log`, each with its `level` and `data`.
    pub fn logs(&self) -> &[Value] {
        &self.logs
    }

    /// The result as it went over the wire, or the JSON-RPC error.
    pub fn raw(&self) -> &Value {
        match &self.reply {
            Ok(value) | Err(value) => value,
        }
    }
}
