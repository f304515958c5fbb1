//! rmcp's own client, against a real process.

use rmcp::{
    ClientHandler, ErrorData, RoleClient,
    model::{ClientConfig, ElicitRequestParams, ElicitResult, ProtocolVersion},
    service::{ClientLifecycleMode, ClientServiceExt, RequestContext, RunningService},
    transport::{
        IntoTransport, StreamableHttpClientTransport,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toolrack_e2e_tests::{MODERN, patiently};

use super::{desk, http_client, yes};

pub const ERAS: [&str; 2] = [MODERN, "2025-11-25"];

/// A client of one revision that says yes to every question.
pub struct Agreeable(&'static str);

pub type Client = RunningService<RoleClient, Agreeable>;

pub fn typed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

impl ClientHandler for Agreeable {
    fn get_info(&self) -> ClientConfig {
        typed(json!({
            "protocolVersion": self.0,
            "capabilities": { "elicitation": {} },
            "clientInfo": { "name": "test", "version": "1" },
        }))
    }

    async fn create_elicitation(
        &self,
        _: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        Ok(typed(yes()))
    }
}

pub async fn try_connect<E: std::error::Error + Send + Sync + 'static, A>(
    revision: &'static str,
    transport: impl IntoTransport<RoleClient, E, A>,
) -> Result<Client, String> {
    let lifecycle = match revision {
        MODERN => ClientLifecycleMode::Discover {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        },
        _ => ClientLifecycleMode::Initialize,
    };
    let connecting = Agreeable(revision).serve_with_lifecycle(transport, lifecycle);
    let client = patiently("the server", connecting).await;
    let client = client.map_err(|error| error.to_string())?;
    assert_eq!(
        client.peer_info().unwrap().protocol_version.as_str(),
        revision
    );
    Ok(client)
}

pub async fn over_http(revision: &'static str, url: String) -> Client {
    let config = StreamableHttpClientTransportConfig::with_uri(url);
    let transport = StreamableHttpClientTransport::with_client(http_client(), config);
    try_connect(revision, transport).await.unwrap()
}

pub async fn text(client: &Client, tool: &str, arguments: Value) -> String {
    let call = client.call_tool(typed(json!({ "name": tool, "arguments": arguments })));
    let result = json!(patiently(tool, call).await.unwrap());
    result["content"][0]["text"].as_str().unwrap().to_owned()
}

/// Uses each kind of function.
pub async fn tour(client: &Client) {
    let tools = client.list_all_tools().await.unwrap();
    assert!(tools.iter().any(|tool| tool.name == "double_number"));
    assert_eq!(
        text(client, "double_number", json!({ "number": 4 })).await,
        r#"{"result":8}"#
    );
    let invalid = text(client, "double_number", json!({})).await;
    assert!(invalid.starts_with("INVALID_ARGUMENTS"), "{invalid}");
    assert_eq!(text(client, "show_everything", json!({})).await, "text");
    assert_eq!(
        text(
            client,
            "route_parcel",
            json!({ "region": "Zürich", "shard": 3 })
        )
        .await,
        r#"Some("Zürich") Some(3) None None"#
    );

    let prompt = client
        .get_prompt(typed(json!({ "name": "recite_motto" })))
        .await;
    assert_eq!(prompt.unwrap().messages.len(), 2);
    let motto = client
        .read_resource(typed(json!({ "uri": "desk://motto" })))
        .await;
    assert_eq!(json!(motto.unwrap())["contents"][0]["text"], "# Tidy");

    let bought = text(client, "buy_item", json!({ "item": "ink" })).await;
    assert!(bought.starts_with("Bought"), "{bought}");
}

#[tokio::test]
async fn rmcps_client_works_over_http() {
    let server = desk().http().await;
    for revision in ERAS {
        tour(&over_http(revision, server.url("/desk/mcp")).await).await;
    }
}

#[tokio::test]
async fn rmcps_client_works_over_stdio() {
    for revision in ERAS {
        let mut process = desk().args(["stdio"]).spawn();
        let child = &mut process.child;
        let pipes = (child.stdout.take().unwrap(), child.stdin.take().unwrap());
        tour(&try_connect(revision, pipes).await.unwrap()).await;
    }
}
