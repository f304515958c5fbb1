//! Calls on record when the store is far, slow or gone. `tests/simulation` mixes these faults at
//! random.

mod costs;
#[cfg(all(feature = "sqlite", unix))]
mod installations;
mod leases;
mod link;
mod lost_replies;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod migration;
#[cfg(feature = "postgres")]
mod postgres;

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use toolrack::{Builder, store::MemoryStore, testing::TestClient};

use self::link::Link;
use crate::tasks::{Journal, agreement, builder, extended, tool};

/// Has the tasks `export`, which resumes, and `report`, and the keyed tool `pay`.
fn server(journal: &Journal) -> Builder {
    builder()
        .tool(journal.tool(tool("export").task().resume()))
        .tool(journal.tool(tool("report").task()))
        .tool(journal.tool(tool("pay").at_most_once().timeout(Duration::from_secs(600))))
}

async fn replica(server: Builder, store: &Arc<MemoryStore>) -> (TestClient, Arc<Link>) {
    let link = Link::to(store);
    let client = server.store(link.clone()).test_client().await.unwrap();
    (client, link)
}

async fn start(client: &TestClient, tool: &str, words: &str) -> Value {
    let params = json!({ "name": tool, "arguments": { "do": words } });
    let task = extended(client, "tools/call", params).await.unwrap();
    assert_eq!(task["resultType"], "task", "{task}");
    json!({ "taskId": task["taskId"] })
}

async fn get(client: &TestClient, id: &Value) -> Value {
    extended(client, "tasks/get", id.clone()).await.unwrap()
}

fn keyed(key: impl ToString, words: &str) -> Value {
    json!({ "idempotency_key": key.to_string(), "do": words })
}

async fn wait(secs: u64) {
    tokio::time::sleep(Duration::from_secs(secs)).await;
}
