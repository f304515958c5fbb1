//! A client without the tasks extension.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::{Journal, assert_fails, builder, plain, text, tool};

fn id_in(handle: &Value) -> Value {
    assert_eq!(handle["structuredContent"]["status"], "working", "{handle}");
    json!({ "task_id": handle["structuredContent"]["task_id"] })
}

#[tokio::test(start_paused = true)]
async fn a_slow_call_gives_a_handle_and_then_its_result() {
    let client = Journal::default().server().test_client().await.unwrap();
    let began = Instant::now();
    let handle = plain(&client, "export", json!({ "do": "sleep:100" })).await;
    assert_eq!(began.elapsed().as_secs(), 45);
    assert!(
        text(&handle).contains("Call `get_task_result` with this task_id"),
        "{handle}"
    );
    assert_eq!(
        handle["structuredContent"]["progress"],
        "sleep:100 (0 of 1)"
    );

    let id = id_in(&handle);
    assert_eq!(
        id_in(&plain(&client, "get_task_result", id.clone()).await),
        id
    );
    let result = plain(&client, "get_task_result", id).await;
    assert_eq!(began.elapsed().as_secs(), 100);
    assert_eq!(
        result,
        plain(&client, "export", json!({ "do": "sleep:44" })).await
    );
    assert_eq!(result["structuredContent"], json!({ "result": 1 }));
}

#[tokio::test(start_paused = true)]
async fn a_result_that_was_ready_in_time_takes_no_room() {
    let server = Journal::default()
        .server()
        .setting("MCP_MAX_STORED_BYTES", "4096");
    let client = server.test_client().await.unwrap();
    for _ in 0..30 {
        assert_fails(
            &plain(&client, "export", json!({ "do": "fail-at-length" })).await,
            "NOT_FOUND",
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_test_client_simply_waits() {
    let server = builder().tool(Journal::default().tool(tool("export").task_required()));
    let client = server.test_client().await.unwrap();
    let result = client
        .call("export", json!({ "do": "sleep:500 sleep:500" }))
        .await;
    assert_eq!((result.json::<u8>(), result.progress().len()), (2, 2));

    let refused = client
        .request("tools/call", json!({ "name": "export" }))
        .await
        .unwrap_err();
    let needed = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
    assert_eq!(
        (&refused["code"], &refused["data"]["requiredCapabilities"]),
        (&json!(-32021), &needed)
    );
}

#[tokio::test(start_paused = true)]
async fn cancel_task_stops_it_and_so_does_a_hang_up_before_the_handle() {
    let journal = Journal::default();
    let client = journal.server().test_client().await.unwrap();
    let slow = || plain(&client, "export", json!({ "do": "sleep:100 note:late" }));
    assert!(timeout(Duration::from_secs(10), slow()).await.is_err());
    let id = id_in(&slow().await);
    assert!(text(&plain(&client, "cancel_task", id.clone()).await).contains("is cancelled"));
    assert_fails(&plain(&client, "get_task_result", id).await, "CANCELLED");
    sleep(Duration::from_secs(200)).await;
    assert!(journal.lines().is_empty());
}

#[tokio::test(start_paused = true)]
async fn questions_reach_it_before_and_after_the_handle() {
    let journal = Journal::default();
    let client = journal
        .server()
        .test_client()
        .await
        .unwrap()
        .answering([true]);
    let words = "step:a ask:First? sleep:50 step:b ask:Second? step:c";
    let id = id_in(&plain(&client, "export", json!({ "do": words })).await);
    assert_eq!(
        id_in(&plain(&client, "get_task_result", id.clone()).await),
        id
    );
    let result = plain(&client, "get_task_result", id).await;
    assert_eq!(result["structuredContent"], json!({ "result": 6 }));
    assert_eq!(journal.lines(), ["a", "b", "c"]);
}
