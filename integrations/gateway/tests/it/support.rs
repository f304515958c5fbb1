use std::{fs, time::Duration};

use serde_json::{Value, json};
use toolrack::{Server, testing::TestClient};
use toolrack_gateway::Gateway;
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::any};

pub const TOKEN: &str = "s3cret-upstream-token";

/// Starts a gateway on `mcp.json`, in a folder with these files.
pub async fn start(files: &[(&str, &[u8])]) -> Result<TestClient, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    let builder = Server::builder()
        .provider(Gateway::from_settings())
        .setting("MCP_GATEWAY_FILE", folder.path().join("mcp.json"))
        .setting("API_TOKEN", TOKEN);
    builder.test_client().await.map_err(|it| it.to_string())
}

pub async fn gateway(entries: Value) -> TestClient {
    let file = json!({ "mcpServers": entries }).to_string();
    start(&[("mcp.json", file.as_bytes())]).await.unwrap()
}

pub async fn names(client: &TestClient) -> Vec<String> {
    let tools = client.tools().await;
    let mut names: Vec<_> = (tools.iter())
        .map(|tool| tool["name"].as_str().unwrap().to_owned())
        .collect();
    names.sort();
    names
}

pub async fn tool(client: &TestClient, name: &str) -> Value {
    let found = client
        .tools()
        .await
        .into_iter()
        .find(|it| it["name"] == name);
    found.unwrap_or_else(|| panic!("{name} is not listed"))
}

pub async fn eventually(what: &str, holds: impl AsyncFn() -> bool) {
    for _ in 0..1500 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("never so: {what}");
}

pub fn document(paths: Value) -> Value {
    json!({ "openapi": "3.0.3", "info": { "title": "Test", "version": "1" }, "paths": paths })
}

/// A gateway with the one domain `api`, and the server behind it.
pub struct Api {
    pub client: TestClient,
    pub server: MockServer,
}

impl Api {
    pub async fn new(document: Value) -> Self {
        Self::with(document, json!({})).await
    }

    pub async fn with(document: Value, mut entry: Value) -> Self {
        let server = MockServer::start().await;
        let ok = ResponseTemplate::new(200).set_body_json(json!({ "ok": true }));
        let otherwise = Mock::given(any()).respond_with(ok).with_priority(9);
        otherwise.mount(&server).await;
        let rest = entry["url"].as_str().unwrap_or("/v1");
        entry["url"] = format!("{}{rest}", server.uri()).into();
        entry["openapi"] = "api.json".into();
        let (file, document) = (
            json!({ "mcpServers": { "api": entry } }).to_string(),
            document.to_string(),
        );
        let files = [
            ("mcp.json", file.as_bytes()),
            ("api.json", document.as_bytes()),
        ];
        let client = start(&files).await.unwrap();
        Self { client, server }
    }

    /// The request that a call which succeeds has sent.
    pub async fn sent(&self, tool: &str, arguments: Value) -> Request {
        let result = self.client.call(tool, arguments).await;
        assert!(!result.is_error(), "{}", result.text());
        self.server
            .received_requests()
            .await
            .unwrap()
            .pop()
            .unwrap()
    }

    pub async fn request_count(&self) -> usize {
        self.server.received_requests().await.unwrap().len()
    }
}
