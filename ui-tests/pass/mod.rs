//! Odd but legal code. It must compile without a warning, and do what it says.

mod aliases;
mod bounds;
mod cfg;
mod defaults;
mod docs;
mod domains;
mod errors;
mod examples;
mod hygiene;
mod injected;
mod linked;
mod made_by_macro;
mod methods;
mod options;
mod prompts_and_resources;
mod signatures;
mod strict_lints;

use serde_json::Value;
use toolrack::{Server, testing::TestClient};

async fn client() -> TestClient {
    let builder = Server::builder().domains(["odd"]);
    builder.test_client().await.unwrap()
}

/// The tool as `tools/list` shows it.
async fn listed(name: &str) -> Value {
    let mut tools = client().await.tools().await.into_iter();
    tools.find(|tool| tool["name"] == name).expect(name)
}

async fn properties(name: &str) -> Value {
    listed(name).await["inputSchema"]["properties"].take()
}

async fn text(name: &str, arguments: Value) -> String {
    let result = client().await.call(name, arguments).await;
    assert!(!result.is_error(), "{}", result.text());
    result.text().to_string()
}
