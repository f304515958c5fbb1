//! Our connection driver as an rmcp `ServerHandler`, for the transports of rmcp. Each request is
//! turned into JSON for the driver, and what that sends back is turned into rmcp's types.

#![expect(deprecated, reason = "2025 clients still send logging/setLevel")]

use std::{
    borrow::Cow,
    sync::{Arc, Mutex},
};

use futures_util::future::OptionFuture;
use http::request::Parts;
use rmcp::{ErrorData, RoleServer, ServerHandler, model::*, service::RequestContext};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use toolrack_core::{
    Caller, Connection, Primitive,
    internal::{ClientCapabilities, Peer, Revision, Session},
    util::lock,
};

use crate::transport::{
    http::App,
    memory::{Answerers, LocalClient},
};

type Context = RequestContext<RoleServer>;

/// Every served domain as an [`rmcp::ServerHandler`]. Give each connection a clone of its own.
pub struct RmcpHandler {
    app: Arc<App>,
    info: Arc<ServerConfig>,
    /// Holds the log level that a 2025 client has set.
    session: Mutex<Session>,
}

/// A clone is for another connection, so it has a session of its own.
impl Clone for RmcpHandler {
    fn clone(&self) -> Self {
        Self {
            app: self.app.clone(),
            info: self.info.clone(),
            session: Mutex::new(Session::kept()),
        }
    }
}

impl RmcpHandler {
    pub(crate) async fn new(app: Arc<App>) -> Self {
        let client = LocalClient::new(app.driver.clone());
        let hello = json!({ "protocolVersion": Revision::November2025.name() });
        let answerers = Answerers::default();
        let info = client.request("initialize", hello, &answerers, drop).await;
        let info = convert(info.expect("a handshake cannot fail").result);
        Self {
            app,
            info: Arc::new(info.expect("rmcp reads our handshake")),
            session: Mutex::new(Session::kept()),
        }
    }

    async fn forward<T: DeserializeOwned>(
        &self,
        method: &str,
        params: impl Serialize,
        context: Context,
    ) -> Result<T, ErrorData> {
        convert(self.request(method, convert(params)?, &context).await?)
    }

    async fn request(
        &self,
        method: &str,
        mut params: Value,
        context: &Context,
    ) -> Result<Value, ErrorData> {
        params["_meta"] = convert(&context.meta)?;
        let request =
            json!({ "jsonrpc": "2.0", "id": context.id, "method": method, "params": params });
        let head = context.extensions.get::<Parts>().cloned().map(Arc::new);
        let mut reply = match self.app.admit_rmcp(head).await {
            // rmcp leaves a cancelled handler running. Dropping our connection cancels the call.
            Ok(peer) => context
                .ct
                .run_until_cancelled(self.exchange(&request, peer, context))
                .await
                .flatten()
                .ok_or_else(|| ErrorData::internal_error("The request was cancelled.", None))?,
            Err(error) => {
                let refusal = self.app.driver.refuse(&Caller::anonymous(), None, error);
                serde_json::from_slice(&refusal.json).map_err(unreadable)?
            }
        };
        match reply["result"].take() {
            Value::Null => Err(convert(&reply["error"])?),
            result => Ok(result),
        }
    }

    /// Each request has a connection of its own, since each may come with other credentials.
    async fn exchange(&self, request: &Value, mut peer: Peer, context: &Context) -> Option<Value> {
        peer.session = lock(&self.session).clone();
        // rmcp has dealt with the handshake itself.
        if let Some(client) = context.peer.peer_info() {
            let declared: ClientCapabilities = convert(&client.capabilities).unwrap_or_default();
            peer.session.revision = Revision::negotiated(client.protocol_version.as_str());
            peer.session.capabilities = (&declared).into();
        }
        let connection = Connection::new(self.app.driver.clone(), peer);
        connection.send(request.to_string().as_bytes()).await;
        *lock(&self.session) = connection.session();
        let mut question = None;
        loop {
            let json = tokio::select! {
                json = connection.recv() => json?,
                Some(response) = OptionFuture::from(question.as_mut()) => {
                    question = None;
                    connection.send(Value::to_string(&response).as_bytes()).await;
                    continue;
                }
            };
            let message: Value = serde_json::from_slice(&json).ok()?;
            if message.get("method").is_none() {
                return Some(message);
            } else if message.get("id").is_some() {
                question = Some(Box::pin(ask(message, context)));
            } else if let Ok(notification) = serde_json::from_value(message) {
                // A client that has gone shows up as a cancellation.
                let _ = context.peer.send_notification(notification).await;
            }
        }
    }
}

macro_rules! forward {
    ($($name:ident($method:literal, $params:ty) -> $result:ty;)*) => {$(
        async fn $name(&self, params: $params, context: Context) -> Result<$result, ErrorData> {
            self.forward($method, params, context).await
        }
    )*};
}

type Paging = Option<PaginatedRequestParams>;

impl ServerHandler for RmcpHandler {
    forward! {
        list_tools("tools/list", Paging) -> ListToolsResult;
        list_prompts("prompts/list", Paging) -> ListPromptsResult;
        list_resources("resources/list", Paging) -> ListResourcesResult;
        list_resource_templates("resources/templates/list", Paging) -> ListResourceTemplatesResult;
        get_task("tasks/get", GetTaskParams) -> GetTaskResult;
        complete("completion/complete", CompleteRequestParams) -> CompleteResult;
    }

    async fn get_prompt(
        &self,
        params: GetPromptRequestParams,
        context: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        let result: Value = self.forward("prompts/get", params, context).await?;
        match result["resultType"].as_str() {
            Some("input_required") => convert(result).map(GetPromptResponse::InputRequired),
            _ => convert(result).map(GetPromptResponse::Complete),
        }
    }

    async fn read_resource(
        &self,
        params: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let result: Value = self.forward("resources/read", params, context).await?;
        match result["resultType"].as_str() {
            Some("input_required") => convert(result).map(ReadResourceResponse::InputRequired),
            _ => convert(result).map(ReadResourceResponse::Complete),
        }
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let result: Value = self.forward("tools/call", params, context).await?;
        match result["resultType"].as_str() {
            Some("task") => convert(result).map(CallToolResponse::Task),
            Some("input_required") => convert(result).map(CallToolResponse::InputRequired),
            _ => convert(result).map(CallToolResponse::Complete),
        }
    }

    async fn update_task(
        &self,
        params: UpdateTaskParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        (self.forward::<Value>("tasks/update", params, context).await).map(drop)
    }

    async fn cancel_task(
        &self,
        params: CancelTaskParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        (self.forward::<Value>("tasks/cancel", params, context).await).map(drop)
    }

    async fn initialize(
        &self,
        params: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        context.peer.set_peer_info(params.clone());
        self.forward("initialize", params, context).await
    }

    async fn discover(&self, context: Context) -> Result<DiscoverResult, ErrorData> {
        self.forward("server/discover", (), context).await
    }

    async fn set_level(
        &self,
        params: SetLevelRequestParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        let result = self.forward::<Value>("logging/setLevel", params, context);
        result.await.map(drop)
    }

    /// rmcp checks the `Mcp-Param-*` headers against it.
    fn get_tool(&self, name: &str) -> Option<Tool> {
        let endpoint = self.app.driver.pipeline.registry.everything();
        convert(endpoint.find(Primitive::Tool, name)?.list_item()).ok()
    }

    fn get_info(&self) -> ServerConfig {
        ServerConfig::clone(&self.info)
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        let names = Revision::ALL.map(Revision::name);
        convert(names).expect("a version is any string")
    }
}

/// Puts a request of ours to the client under an id of rmcp's, and gives the response under ours.
async fn ask(request: Value, context: &Context) -> Value {
    let asked = async { anyhow::Ok(context.peer.send_request(convert(&request)?).await?) };
    match asked.await {
        Ok(result) => json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }),
        Err(why) => {
            json!({ "jsonrpc": "2.0", "id": request["id"], "error": { "message": why.to_string() } })
        }
    }
}

/// Our types and rmcp's meet as JSON.
fn convert<T: DeserializeOwned>(value: impl Serialize) -> Result<T, ErrorData> {
    serde_json::to_value(value)
        .and_then(serde_json::from_value)
        .map_err(unreadable)
}

fn unreadable(error: serde_json::Error) -> ErrorData {
    ErrorData::internal_error(format!("rmcp cannot carry this message: {error}"), None)
}
