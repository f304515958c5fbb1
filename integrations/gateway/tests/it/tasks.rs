//! An upstream's tasks, and the handles that name its tools.

use std::{future::pending, sync::Arc};

use serde_json::{Value, json};
use tokio::sync::Notify;
use toolrack::{Ctx, Server, Tool};

use crate::{
    stand_in::{received, stand_in, start_with, tools, user, with_keys},
    support::{eventually, names},
    upstream::{ERAS, Era, in_front},
};

fn tool(name: &str) -> Tool {
    Tool::new("up", name, "For a test.")
}

#[tokio::test]
async fn a_handle_names_the_tools_as_they_are_served() {
    for era in ERAS {
        let slow = tool("slow")
            .task()
            .handler(|_: Ctx, _: Value| pending::<()>());
        let long = tool("long").max_result(500);
        let long = long.handler(|_: Ctx, _: Value| async { "Call `slow`.\n".repeat(100) });
        let upstream = Server::builder().setting("MCP_TASK_WAIT_SECS", "0");
        let client = in_front(upstream.tool(slow).tool(long), era, json!({})).await;

        let started = client.call("up_slow", json!({})).await;
        let handle: Value = serde_json::from_str(started.text()).unwrap();
        assert_eq!(started.raw()["structuredContent"], handle);
        let task = json!({ "task_id": handle["task_id"] });
        let waited = client.call("up_get_task_result", task.clone()).await;
        for text in [started.text(), waited.text()] {
            let named = Vec::from_iter(text.split('`').skip(1).step_by(2));
            let expected = ["up_slow", "up_get_task_result", "up_slow", "up_cancel_task"];
            assert_eq!(named, expected, "{era:?}");
        }
        client.call("up_cancel_task", task.clone()).await;

        let cut = client.call("up_long", json!({})).await;
        let blocks = &cut.raw()["content"];
        assert!(
            blocks[0]["text"]
                .as_str()
                .unwrap()
                .starts_with("Call `slow`.")
        );
        let notice = blocks[1]["text"].as_str().unwrap();
        assert!(notice.contains("call up_read_result with"), "{notice}");
    }
}

#[tokio::test]
async fn a_2026_tool_that_must_be_a_task_is_followed_through_its_questions() {
    let asks = tool("asks")
        .task_required()
        .handler(|ctx: Ctx, _: Value| async move {
            let first = ctx.ask::<String>("First?").await.accepted().unwrap();
            let second = ctx.ask::<String>("Second?").await.accepted().unwrap();
            format!("{first} {second}")
        });
    let local = in_front(Server::builder().tool(asks), Era::Of2026, json!({})).await;
    let ada = user(&local, "ada").answering(["a", "b"]);
    assert_eq!(ada.call("up_asks", json!({})).await.text(), "a b");
}

#[tokio::test]
async fn a_task_is_cancelled_with_its_call() {
    let ended = Arc::new(Notify::new());
    let signal = ended.clone();
    let slow = tool("slow")
        .task_required()
        .handler(move |ctx: Ctx, _: Value| {
            let ended = signal.clone();
            ctx.progress(1, 0, "Begun.");
            tokio::spawn(async move {
                ctx.cancelled().await;
                ended.notify_one();
            });
            pending::<()>()
        });
    let local = in_front(Server::builder().tool(slow), Era::Of2026, json!({})).await;
    // Progress shows that the gateway knows the task's id.
    let reported = Arc::new(Notify::new());
    let report = reported.clone();
    let client = (local.server().client_as(toolrack::Caller::local()))
        .on_progress(move |_| report.notify_one());
    tokio::select! {
        _ = client.call("up_slow", json!({})) => panic!("it ended"),
        () = reported.notified() => {}
    }
    ended.notified().await;
}

#[tokio::test]
async fn a_2025_tool_is_sent_again_as_a_task_only_if_it_asks_for_that() {
    let server = stand_in(|method, params| match (method, params["name"].as_str()) {
        ("tools/list", _) => tools(&["research", "relays"]),
        (_, Some("research")) if params["task"].is_object() => {
            json!({ "result": { "task": { "taskId": "t7", "status": "working" } } })
        }
        (_, Some("research")) => {
            json!({ "error": { "code": -32601, "message": "It requires task augmentation." } })
        }
        ("tasks/result", _) => json!({ "result": {
            "content": [{ "type": "text", "text": params["taskId"] }],
            "_meta": { "io.modelcontextprotocol/related-task": params },
        } }),
        _ => Value::Null,
    })
    .await;
    let entries = json!({ "up": { "url": server.uri() } });
    let client = start_with(with_keys(), entries).await.unwrap();
    eventually("it is listed", async || !names(&client).await.is_empty()).await;

    assert!(client.call("up_relays", json!({})).await.is_error());
    assert_eq!(received(&server, "tools/call").await.len(), 1);
    let result = client.call("up_research", json!({})).await;
    assert_eq!(result.text(), "t7");
    assert!(!result.raw().to_string().contains("related-task"));
}
