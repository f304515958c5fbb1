#![expect(deprecated, reason = "2025 clients still send logging/setLevel")]

use std::{borrow::Cow, sync::Arc};

use rmcp::{ErrorData, ServerHandler, model::*};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use toolrack_core::{Primitive, internal::Revision};

use super::relay::{Context, Relay, convert};
use crate::transport::{http::App, memory::LocalClient};

/// Every served domain as an [`rmcp::ServerHandler`]. Give each connection a clone of its own.
#[derive(Clone)]
pub struct RmcpHandler {
    relay: Relay,
    info: Arc<ServerConfig>,
}

impl RmcpHandler {
    pub(crate) async fn new(app: Arc<App>) -> Self {
        let client = LocalClient::new(app.driver.clone());
        let hello = json!({ "protocolVersion": Revision::November2025.name() });
        let info = client.request("initialize", hello, &[], drop).await;
        let info = convert(info.expect("a handshake cannot fail"));
        Self {
            relay: Relay::new(app),
            info: Arc::new(info.expect("rmcp reads our handshake")),
        }
    }

    async fn forward<T: DeserializeOwned>(
        &self,
        method: &str,
        params: impl Serialize,
        context: Context,
    ) -> Result<T, ErrorData> {
        convert(
            self.relay
                .request(method, convert(params)?, &context)
                .await?,
        )
    }

    /// For the methods that may answer with questions.
    async fn forward_call<T: DeserializeOwned, R: From<T> + From<InputRequiredResult>>(
        &self,
        method: &str,
        params: impl Serialize,
        context: Context,
    ) -> Result<R, ErrorData> {
        let result: Value = self
            .relay
            .request(method, convert(params)?, &context)
            .await?;
        if result["resultType"] == "input_required" {
            convert::<InputRequiredResult>(result).map(R::from)
        } else {
            convert::<T>(result).map(R::from)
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

macro_rules! forward_calls {
    ($($name:ident($method:literal, $params:ty) -> $response:ty as $complete:ty;)*) => {$(
        async fn $name(&self, params: $params, context: Context) -> Result<$response, ErrorData> {
            self.forward_call::<$complete, _>($method, params, context).await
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

    forward_calls! {
        get_prompt("prompts/get", GetPromptRequestParams) -> GetPromptResponse as GetPromptResult;
        read_resource("resources/read", ReadResourceRequestParams) -> ReadResourceResponse as ReadResourceResult;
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
        let endpoint = self.relay.app.driver.pipeline.registry.everything();
        convert(endpoint.find(Primitive::Tool, name)?.listing()).ok()
    }

    fn get_info(&self) -> ServerConfig {
        ServerConfig::clone(&self.info)
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        let names = Revision::ALL.map(Revision::name);
        convert(names).expect("a version is any string")
    }
}
