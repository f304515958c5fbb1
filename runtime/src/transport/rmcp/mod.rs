//! Our protocol layer as an rmcp `ServerHandler`, for the transports of rmcp.

#![expect(deprecated, reason = "2025 clients still send logging/setLevel")]

mod relay;

use std::{
    borrow::Cow,
    sync::{Arc, Mutex},
};

use rmcp::{ErrorData, RoleServer, ServerHandler, model::*, service::RequestContext};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use self::relay::convert;
use crate::{
    Builder, Caller, StartupError,
    protocol::{LocalClient, Revision, Session},
    registry::Primitive,
    server::Mode,
    transport::http::App,
};

type Context = RequestContext<RoleServer>;

/// Every served domain as an [`rmcp::ServerHandler`]. Give each connection a clone of its own.
pub struct RmcpHandler {
    app: Arc<App>,
    info: Arc<ServerConfig>,
    /// Holds the log level that a 2025 client has set.
    session: Mutex<Session>,
}

impl Builder {
    /// Starts the domains and returns them as a handler for any transport of rmcp.
    ///
    /// It cannot know who reaches that transport, so it counts as exposed unless it is
    /// [`local_only`](Self::local_only), as a [`router`](Self::router) does. Over HTTP it checks
    /// the same credentials, origins and rate. Any other transport carries no credentials: its
    /// caller is the local user if the handler is not exposed, and otherwise anonymous.
    pub async fn rmcp_handler(self) -> Result<RmcpHandler, StartupError> {
        let app = self.start(Mode::Embedded).await?.into_app();
        let client = LocalClient {
            protocol: app.protocol.clone(),
            caller: Caller::local(),
        };
        let hello = json!({ "protocolVersion": Revision::November2025.name() });
        let info = client.request("initialize", hello, &[], drop).await;
        let info = convert(info.expect("a handshake cannot fail"));
        Ok(RmcpHandler::new(
            app,
            Arc::new(info.expect("rmcp reads our handshake")),
        ))
    }
}

impl RmcpHandler {
    fn new(app: Arc<App>, info: Arc<ServerConfig>) -> Self {
        let session = Mutex::new(Session::new(Revision::November2025));
        Self { app, info, session }
    }

    async fn forward<T: DeserializeOwned>(
        &self,
        method: &str,
        params: impl Serialize,
        context: Context,
    ) -> Result<T, ErrorData> {
        convert(self.relay(method, convert(params)?, &context).await?)
    }

    /// For the methods that may answer with questions.
    async fn forward_call<T: DeserializeOwned, R: From<T> + From<InputRequiredResult>>(
        &self,
        method: &str,
        params: impl Serialize,
        context: Context,
    ) -> Result<R, ErrorData> {
        let result: Value = self.relay(method, convert(params)?, &context).await?;
        if result["resultType"] == "input_required" {
            convert::<InputRequiredResult>(result).map(R::from)
        } else {
            convert::<T>(result).map(R::from)
        }
    }
}

impl Clone for RmcpHandler {
    fn clone(&self) -> Self {
        Self::new(self.app.clone(), self.info.clone())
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
        complete("completion/complete", CompleteRequestParams) -> CompleteResult;
    }

    forward_calls! {
        call_tool("tools/call", CallToolRequestParams) -> CallToolResponse as CallToolResult;
        get_prompt("prompts/get", GetPromptRequestParams) -> GetPromptResponse as GetPromptResult;
        read_resource("resources/read", ReadResourceRequestParams) -> ReadResourceResponse as ReadResourceResult;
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
        let registry = &self.app.protocol.pipeline.registry;
        let tool = registry.find(Primitive::Tool, name)?;
        convert(tool.listing()).ok()
    }

    fn get_info(&self) -> ServerConfig {
        ServerConfig::clone(&self.info)
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        let names = Revision::ALL.map(Revision::name);
        convert(names).expect("a version is any string")
    }
}
