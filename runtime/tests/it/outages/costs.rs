//! What calls on record ask of the store, and of the server's memory.

use std::{mem::take, sync::Arc};

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolrack::{
    Caller, Ctx,
    store::{Key, MemoryStore, Store},
};

use super::{get, keyed, link::Link, replica, server, start, wait};
use crate::tasks::{Journal, builder, extended, plain, settled, text, tool};

/// The operations since this was last called, but for the search for lapsed leases.
fn operations(link: &Link) -> Vec<&'static str> {
    let mut log = take(&mut link.faults().log);
    log.retain(|name| *name != "leases");
    log
}

#[tokio::test(start_paused = true)]
async fn a_keyed_call_and_a_task_are_two_writes_and_a_poll_is_none() {
    let (one, link) = replica(server(&Journal::default()), &Arc::default()).await;
    one.call("pay", keyed("k", "")).await;
    assert_eq!(operations(&link), ["put", "put"]);

    let id = start(&one, "report", "sleep:1").await;
    assert_eq!(settled(&one, &id).await["status"], "completed");
    assert_eq!(operations(&link), ["put", "put"]);
}

#[tokio::test(start_paused = true)]
async fn one_renewal_keeps_all_leases_and_carries_their_progress() {
    let (journal, store) = (Journal::default(), Arc::default());
    let (one, link) = replica(server(&journal), &store).await;
    let (two, _) = replica(server(&journal), &store).await;
    let words = "sleep:1 ".repeat(29) + "sleep:100";
    let ids = join_all((0..40).map(|_| start(&one, "report", &words))).await;
    operations(&link);
    wait(34).await;
    assert_eq!(operations(&link), ["renew"; 11]);
    assert_eq!(
        get(&two, &ids[7]).await["statusMessage"],
        "sleep:100 (29 of 30)"
    );
}

#[tokio::test(start_paused = true)]
async fn listeners_cost_nothing_on_their_tasks_replica_and_one_read_elsewhere() {
    let (journal, store) = (Journal::default(), Arc::default());
    let (one, own_link) = replica(server(&journal), &store).await;
    let (two, other_link) = replica(server(&journal), &store).await;
    let id = start(&one, "report", "sleep:20").await;
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": { "extensions": { "io.modelcontextprotocol/tasks": {} } },
    });
    let params = json!({ "notifications": { "taskIds": [id["taskId"]] }, "_meta": meta });
    let listen =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "subscriptions/listen", "params": params });
    let mut listeners = Vec::new();
    for client in [&one, &two].repeat(100) {
        let connection = client.server().connect(Caller::local());
        connection.send(listen.to_string().as_bytes()).await;
        connection.recv().await.unwrap();
        listeners.push(connection);
    }
    wait(1).await;
    operations(&own_link);
    operations(&other_link);
    wait(10).await;
    assert!(!operations(&own_link).contains(&"get"));
    assert!(operations(&other_link).len() <= 20);

    for listener in listeners {
        loop {
            let message: Value = serde_json::from_slice(&listener.recv().await.unwrap()).unwrap();
            if message["params"]["status"] == "completed" {
                break;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_idle_server_leaves_its_store_alone() {
    let (one, link) = replica(server(&Journal::default()), &Arc::default()).await;
    start(&one, "report", "sleep:200").await;
    wait(300).await;
    assert!(!take(&mut link.faults().log).contains(&"subscribe"));
    wait(5 * 60 * 60).await;
    assert!(link.faults().log.is_empty());
}

#[tokio::test(start_paused = true)]
async fn arguments_and_steps_are_stored_once_and_apart_from_the_status() {
    let store: Arc<MemoryStore> = Arc::default();
    let (one, _) = replica(server(&Journal::default()), &store).await;
    let words = " ".repeat(100_000) + "large-step step:a step:b ask:Sure?";
    let id = start(&one, "export", &words).await;
    settled(&one, &id).await;
    let owner = Caller::local().owner().unwrap().to_owned();
    let key = Key::new("call", owner, id["taskId"].as_str().unwrap());
    let record = store.get(&key).await.unwrap().unwrap();
    assert!(record.value.len() < 2000);
    assert!((110_000..112_000).contains(&record.attached_bytes));
}

#[tokio::test(start_paused = true)]
async fn keyed_calls_do_not_count_as_tasks() {
    let journal = Journal::default();
    let server = server(&journal).setting("MCP_MAX_TASKS", "2");
    let client = server.test_client().await.unwrap();
    let payments = (0..5).map(|key| client.call("pay", keyed(key, "note:a sleep:50")));
    let task = async {
        journal.wait_for(5).await;
        start(&client, "report", "").await;
    };
    let (paid, ()) = tokio::join!(join_all(payments), task);
    assert!(paid.iter().all(|payment| !payment.is_error()));
}

#[tokio::test(start_paused = true)]
async fn a_running_tasks_arguments_count_against_the_memory_budget() {
    let server = server(&Journal::default()).setting("MCP_MAX_BUFFERED_BYTES", "4000000");
    let client = server.test_client().await.unwrap();
    let words = " ".repeat(500_000) + "sleep:10";
    let id = start(&client, "report", &words).await;
    let second = json!({ "name": "report", "arguments": { "do": words } });
    let refused = extended(&client, "tools/call", second).await.unwrap_err();
    assert_eq!(refused["code"], 503);
    settled(&client, &id).await;
    start(&client, "report", &words).await;
}

#[tokio::test(start_paused = true)]
async fn readers_of_a_large_result_take_turns_within_the_budget() {
    let large = |_: Ctx, _: Value| async { "x".repeat(500_000) };
    let server = builder().tool(tool("report").task().handler(large));
    let server = server.setting("MCP_MAX_BUFFERED_BYTES", "4000000");
    let (one, link) = replica(server, &Arc::default()).await;
    let id = start(&one, "report", "").await;
    settled(&one, &id).await;
    operations(&link);

    link.faults().round_trip = std::time::Duration::from_secs(1);
    let collect = |_| plain(&one, "get_task_result", json!({ "task_id": id["taskId"] }));
    let (results, ()) = tokio::join!(join_all((0..5).map(collect)), async {
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        assert_eq!(operations(&link), ["attachments"]);
    });
    assert!(results.iter().all(|it| text(it).starts_with("xxx")));
}

#[cfg(feature = "metrics")]
#[tokio::test]
async fn a_database_holds_a_day_of_keyed_calls_and_its_usage_is_a_metric() {
    use toolrack::http::request::Parts;

    let server = server(&Journal::default()).store(Link::to(&Arc::default()));
    let operator = async |_: Parts| Caller::user("ada").with_scopes(["metrics:read"]);
    let server = server.authenticate(operator).start().await.unwrap();
    server.client().call("pay", keyed("k", "")).await;
    let app = server.router();
    let metrics = crate::authenticators::send(&app, "GET /metrics", &[], "")
        .await
        .body;
    let gauge = |name: &str| -> u64 {
        let value = metrics.lines().find_map(|line| line.strip_prefix(name));
        value.unwrap().trim().parse().unwrap()
    };
    let a_day = gauge(r#"mcp_stored_bytes{kind="call"}"#) * 50 * 86_400;
    // One caller has half of the room, and the log warns at half of that.
    assert!((1..gauge("mcp_max_stored_bytes") / 4).contains(&a_day));
}
