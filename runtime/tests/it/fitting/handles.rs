use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;
use toolrack::{Caller, Ctx};

use super::*;

async fn first_handle(client: &TestClient, name: &str) -> Value {
    let first = client.call(name, json!({ "text": lines(100) })).await;
    handle_in(first.raw()).unwrap()
}

#[tokio::test]
async fn a_handle_is_its_callers_alone_and_needs_the_tools_scope() {
    let guarded = echoing(tool("guarded").scope("reports:read").max_result(BUDGET));
    let server = with_echo()
        .tool(guarded)
        .setting("MCP_PUBLIC_DOMAINS", "reports");
    let client = server.test_client().await.unwrap();
    let user = |name| Caller::user(name).with_scopes(["reports:read"]);
    let handle = first_handle(&client.as_caller(user("ann")), "guarded").await;
    for (caller, code) in [
        (user("ann"), None),
        (user("bob"), Some("NOT_FOUND")),
        (user("ann").with_tenant("other"), Some("NOT_FOUND")),
        (Caller::anonymous(), Some("NOT_FOUND")),
        (Caller::user("ann"), Some("INSUFFICIENT_SCOPE")),
    ] {
        let reader = client.as_caller(caller);
        assert_eq!(
            reader
                .call("read_result", handle.clone())
                .await
                .error_code(),
            code
        );
    }
    let visitor = client.as_caller(Caller::anonymous());
    let handle = first_handle(&visitor, "echo").await;
    assert!(!visitor.call("read_result", handle.clone()).await.is_error());
    assert_ne!(handle, first_handle(&visitor, "echo").await);
    for wrong in [
        "",
        "rest_0_0_0",
        &format!(
            "{}99",
            handle["handle"].as_str().unwrap().replace("_0_0", "_0_1")
        ),
    ] {
        let result = visitor
            .call("read_result", json!({ "handle": wrong }))
            .await;
        assert_eq!(result.error_code(), Some("NOT_FOUND"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_part_can_be_read_again_for_an_hour() {
    let client = with_echo().test_client().await.unwrap();
    let handle = first_handle(&client, "echo").await;
    let once = client.call("read_result", handle.clone()).await;
    sleep(Duration::from_secs(59 * 60)).await;
    assert_eq!(
        client.call("read_result", handle.clone()).await.text(),
        once.text()
    );
    sleep(Duration::from_secs(2 * 60)).await;
    assert_eq!(
        client.call("read_result", handle).await.error_code(),
        Some("NOT_FOUND")
    );
}

#[cfg(feature = "tasks")]
#[tokio::test(start_paused = true)]
async fn a_repeat_gets_the_same_parts_without_a_second_run() {
    use std::sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    };

    let runs = Arc::new(AtomicUsize::new(0));
    let counted = runs.clone();
    let export =
        (tool("export").at_most_once().max_result(100_000)).handler(move |_: Ctx, _: Value| {
            counted.fetch_add(1, SeqCst);
            async { lines(40_000) }
        });
    let client = builder().tool(export).test_client().await.unwrap();
    let key = json!({ "idempotency_key": "one" });
    let first = client.call("export", key.clone()).await;
    sleep(Duration::from_secs(23 * 60 * 60)).await;
    let repeat = client.call("export", key).await;
    assert_eq!(repeat.text(), first.text());
    assert_eq!(
        whole_from(&client, repeat.raw(), 100_000).await,
        lines(40_000)
    );
    assert_eq!(runs.load(SeqCst), 1);
}

#[cfg(feature = "tasks")]
#[tokio::test]
async fn a_tasks_result_fits_however_it_is_collected() {
    let server = builder().tool(echoing(tool("export").task()));
    let client = server
        .setting("MCP_MAX_RESULT_CHARS", "500")
        .test_client()
        .await
        .unwrap();
    let declared = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
    let meta = json!({ "io.modelcontextprotocol/clientCapabilities": declared });
    let params = json!({ "name": "export", "arguments": { "text": lines(100) }, "_meta": meta });
    let id = client.request("tools/call", params).await.unwrap()["taskId"].take();

    let collected = client
        .call("get_task_result", json!({ "task_id": id }))
        .await;
    let task = client
        .request("tasks/get", json!({ "taskId": id, "_meta": meta }))
        .await;
    for first in [collected.raw(), &task.unwrap()["result"]] {
        assert_eq!(whole_from(&client, first, BUDGET).await, lines(100));
    }
}

#[cfg(feature = "http")]
#[tokio::test]
async fn read_result_exists_only_where_it_can_be_needed() {
    let names = async |client: TestClient| -> Vec<Value> {
        (client.tools().await.iter())
            .map(|tool| tool["name"].clone())
            .collect()
    };
    let client = with_echo().test_client().await.unwrap();
    assert_eq!(names(client).await, ["echo", "read_result"]);
    assert_eq!(names(without_a_store(with_echo()).await).await, ["echo"]);

    let own = || echoing(tool("read_result"));
    let client = builder().tool(own()).test_client().await.unwrap();
    assert_eq!(
        client
            .call("read_result", json!({ "text": "mine" }))
            .await
            .text(),
        "mine"
    );
    for (server, problem) in [
        (with_echo().tool(own()), "`read_result` is defined twice"),
        (
            builder().tool(echoing(tool("echo").max_result(40))),
            "at least 500 characters",
        ),
        (
            with_echo().setting("MCP_MAX_RESULT_CHARS", "40"),
            "MCP_MAX_RESULT_CHARS",
        ),
    ] {
        let error = server.test_client().await.err().unwrap().to_string();
        assert!(error.contains(problem), "{error}");
    }
}
