//! What is enforced, what is repaired, and what the caller is told.

mod errors;
mod failures;
mod flattened;
mod hand_written;
mod limits;
mod losses;
mod names;
mod repair;
mod results;
mod uris;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde_json::{Value, json};
use toolrack::{Server, prelude::*, testing::TestClient};

#[mcp_domain]
#[derive(Default)]
struct Checked {
    runs: AtomicUsize,
}

/// Echoes its arguments.
#[mcp_tool(domain = Checked)]
async fn checked_lookup(
    checked: &Checked,
    #[arg(min_len = 1, max_len = 5)] slug: String,
    #[arg(min = 1, max = 10)] limit: Option<u32>,
    live: Option<bool>,
    ids: Option<Vec<u32>>,
    #[arg(default = 20)] page_size: u32,
    #[arg(default = 7)] days: Option<u32>,
) -> Json<Value> {
    checked.runs.fetch_add(1, Relaxed);
    Json(json!({
        "slug": slug, "limit": limit, "live": live, "ids": ids, "page_size": page_size, "days": days,
    }))
}

/// Counts the lookups that ran.
#[mcp_tool(domain = Checked)]
async fn checked_runs(checked: &Checked) -> usize {
    checked.runs.load(Relaxed)
}

async fn client() -> TestClient {
    let server = Server::builder().domains(["checked", "echoes"]);
    server.test_client().await.unwrap()
}

/// The message of the argument error that a call must end in.
async fn refusal(client: &TestClient, tool: &str, arguments: Value) -> String {
    let result = client.call(tool, arguments).await;
    assert_eq!(
        result.error_code(),
        Some("INVALID_ARGUMENTS"),
        "{tool}: {}",
        result.text()
    );
    result.text().to_owned()
}

#[track_caller]
fn assert_says(message: &str, words: &str) {
    assert!(
        message.contains(words),
        "expected: {words}\n     got: {message}"
    );
}

#[tokio::test]
async fn missing_or_null_arguments_are_an_empty_object() {
    let client = client().await;
    for call in [
        json!({"name": "echo_option"}),
        json!({"name": "echo_option", "arguments": null}),
    ] {
        let result = client.request("tools/call", call).await.unwrap();
        assert_eq!(result["structuredContent"], json!({"result": null}));
    }
}

#[tokio::test]
async fn a_tool_without_arguments_ignores_any_keys() {
    let result = client()
        .await
        .call("checked_runs", json!({"random_string": "x"}))
        .await;
    assert_eq!(result.json::<usize>(), 0);
}
