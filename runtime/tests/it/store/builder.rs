//! `Builder::store`. Two servers share nothing but the store that each is given, so whatever one
//! learns from the other has gone through it.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use serde_json::Value;
use toolrack::{
    Builder, Ctx, Definition, Listing, Provider, Server, Tool, ToolError,
    store::{self, IntoStore, MemoryStore, suite::helpers::eventually},
    testing::TestClient,
};

use super::own_store::MapStore;

fn server(store: impl IntoStore) -> Builder {
    Server::builder().domains(["replicated"]).store(store)
}

fn tool(name: &str) -> Tool {
    Tool::new("replicated", name, "Does some work.")
}

/// Gives `tool` a function that says how often it has run.
fn counting(tool: Tool) -> Definition {
    let runs = Arc::new(AtomicUsize::new(0));
    tool.handler(move |_: Ctx, _: Value| {
        let run = runs.fetch_add(1, SeqCst) + 1;
        async move { format!("Run {run}.") }
    })
}

/// Two servers on one `MapStore`.
async fn replicas(add: impl Fn(Builder) -> Builder) -> (TestClient, TestClient) {
    let store = MapStore::default();
    let one = add(server(store.clone())).test_client().await.unwrap();
    let two = add(server(store)).test_client().await.unwrap();
    (one, two)
}

#[cfg(feature = "tasks")]
#[tokio::test]
async fn one_server_collects_the_task_of_another() {
    use serde_json::json;

    let export = counting(tool("export").task());
    let (one, two) = replicas(|server| server.tool(export.clone())).await;
    let declared = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
    let meta = json!({ "io.modelcontextprotocol/clientCapabilities": declared });
    let call = json!({ "name": "export", "_meta": meta });
    let task = one.request("tools/call", call).await.unwrap();
    let result = two.call("get_task_result", json!({ "task_id": task["taskId"] }));
    assert_eq!(result.await.text(), "Run 1.");
}

#[cfg(feature = "tasks")]
#[tokio::test]
async fn a_key_that_one_server_has_seen_does_not_run_on_another() {
    let pay = counting(tool("pay").at_most_once());
    let (one, two) = replicas(|server| server.tool(pay.clone())).await;
    for (client, key, answer) in [
        (&one, "a", "Run 1."),
        (&two, "a", "Run 1."),
        (&two, "b", "Run 2."),
    ] {
        let arguments = serde_json::json!({ "idempotency_key": key });
        assert_eq!(client.call("pay", arguments).await.text(), answer);
    }
}

#[cfg(feature = "truncation")]
#[tokio::test]
async fn one_server_gives_the_rest_of_a_result_that_another_has_cut() {
    use serde_json::json;

    let report = tool("get_report").max_result(500);
    let report = report.handler(|_: Ctx, _: Value| async { "A line.\n".repeat(70) + "The end." });
    let (one, two) = replicas(|server| server.tool(report.clone())).await;
    let first = one.call("get_report", json!({})).await.raw().to_string();
    assert!(!first.contains("The end."), "{first}");
    let (_, notice) = first.split_once("with the handle ").unwrap();
    let handle = json!({ "handle": notice.split(' ').next() });
    let rest = two.call("read_result", handle).await;
    assert!(rest.text().contains("The end."), "{}", rest.text());
}

/// Lists as many tools as its counter says.
struct Numbered(Arc<AtomicUsize>);

impl Provider for Numbered {
    async fn list(&self, listing: &mut Listing) -> Result<(), ToolError> {
        for n in 0..self.0.load(SeqCst) {
            listing.add(counting(tool(&format!("get_{n}"))));
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_refresh_on_one_server_reaches_another() {
    let count = Arc::new(AtomicUsize::new(1));
    let (one, two) = replicas(|server| server.provider(Numbered(count.clone()))).await;
    count.store(2, SeqCst);
    assert_eq!(two.tools().await.len(), 1);
    one.server().refresh().await.unwrap();
    let has_refreshed = async || two.tools().await.len() == 2;
    eventually("the other server lists both tools", has_refreshed).await;
}

#[tokio::test]
async fn a_store_in_any_form_clashes_with_the_setting() {
    let opened = store::open(Some("memory:"), "test", true).unwrap().unwrap();
    for server in [
        server(MemoryStore::default()),
        server(Arc::new(MapStore::default())),
        server(opened),
    ] {
        let server = server.tool(counting(tool("work")));
        let started = server.setting("MCP_STORE_URL", "memory:").test_client();
        let error = started.await.err().unwrap().to_string();
        assert!(
            error.contains("MCP_STORE_URL is set, but the builder"),
            "{error}"
        );
    }
}
