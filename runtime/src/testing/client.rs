use serde::de::DeserializeOwned;
use serde_json::Value;
use toolrack_core::{Caller, StartupError};

use super::request::{parts_mut, set_header};
use crate::{
    client::{Client, ClientError, Progress, ToolResult},
    server::{Builder, Mode, Server},
    transport::memory::Answerers,
};

/// A [`Client`] for tests. It answers questions from a list, records progress and logs, and panics
/// where a test should fail. No rate limit applies to it.
#[derive(Clone)]
pub struct TestClient {
    pub(super) client: Client,
    answers: Vec<Value>,
}

impl Builder {
    /// Starts the server in memory and returns a client that acts as the local user. Only what
    /// [`setting`](Self::setting) gives is set: the process's environment is never read, and
    /// the store is in memory unless `MCP_STORE_URL` is given. Files are in a temporary folder that
    /// goes with the server, unless `MCP_FILES_URL` is given.
    pub async fn test_client(mut self) -> Result<TestClient, StartupError> {
        if self.settings.get("MCP_STORE_URL").is_none() && self.store.is_none() {
            self = self.setting("MCP_STORE_URL", "memory:");
        }
        if cfg!(feature = "files") && self.settings.get("MCP_FILES_URL").is_none() {
            self = self.setting("MCP_FILES_URL", "temp:");
        }
        let server = self.without_environment().start_as(Mode::Local).await?;
        Ok(server.client())
    }
}

impl Server {
    /// A client for tests, who acts as the local user. Other code uses [`client_as`](Self::client_as).
    pub fn client(&self) -> TestClient {
        let mut client = self.client_as(Caller::local());
        client.local.is_test = true;
        TestClient {
            client,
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
        &self.client.server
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
        other.client.local.caller = caller;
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
        set_header(&mut other.client.local.http, name, value);
        other
    }

    /// Another client of the same server, whose requests have this
    /// [extension](crate::Ctx::extension), as if an HTTP layer had added it.
    #[must_use]
    pub fn with_extension<T: Clone + Send + Sync + 'static>(&self, value: T) -> Self {
        let mut other = self.clone();
        parts_mut(&mut other.client.local.http)
            .extensions
            .insert(value);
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
        let mut record = |mut notification: Value| {
            let params = notification["params"].take();
            match notification["method"].as_str() {
                Some("notifications/progress") => progress.extend(serde_json::from_value(params)),
                _ => logs.push(params),
            }
        };
        let client = self.scripted();
        let result = client.call_exactly(tool, arguments, &mut record).await;
        TestResult {
            result,
            progress,
            logs,
        }
    }

    /// The tools that this caller is shown, as in `tools/list`.
    pub async fn tools(&self) -> Vec<Value> {
        let tools = self.client.tools().await;
        tools.unwrap_or_else(|error| panic!("tools/list failed: {}", error.raw()))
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
        let reply = self.scripted().request(method, params).await;
        reply.map_err(|error| error.raw().clone())
    }

    /// The client for one request, whose questions get the answers from the first on.
    fn scripted(&self) -> Client {
        let mut client = self.client.clone();
        client.answerers = Answerers::scripted(&self.answers);
        client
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
    result: Result<ToolResult, ClientError>,
    progress: Vec<Progress>,
    logs: Vec<Value>,
}

impl TestResult {
    /// The text of the result, or of the error.
    pub fn text(&self) -> &str {
        match &self.result {
            Ok(result) => result.text(),
            Err(error) => error.text(),
        }
    }

    /// The typed result, as the tool returned it.
    ///
    /// # Panics
    ///
    /// If the call failed, or its result is not a `T`.
    #[track_caller]
    pub fn json<T: DeserializeOwned>(&self) -> T {
        match self.result.as_ref().map(ToolResult::json) {
            Ok(Ok(value)) => value,
            Ok(Err(error)) => panic!("{error} It is {}", self.raw()),
            Err(error) => panic!("the call failed: {error}"),
        }
    }

    /// Whether the tool failed or the call was refused.
    pub fn is_error(&self) -> bool {
        self.result.is_err()
    }

    /// The error, with its kind, hint and details.
    pub fn error(&self) -> Option<&ClientError> {
        self.result.as_ref().err()
    }

    /// The code of the [`ToolError`](crate::ToolError). A call that was refused before its tool
    /// ran gives `UNAUTHORIZED`, `INSUFFICIENT_SCOPE`, `RATE_LIMITED` or `PROTOCOL_ERROR`.
    pub fn error_code(&self) -> Option<&str> {
        self.error().map(ClientError::code)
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
        match &self.result {
            Ok(result) => result.raw(),
            Err(error) => error.raw(),
        }
    }
}
