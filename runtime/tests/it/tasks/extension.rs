//! A client with the tasks extension.

use std::time::Duration;

use serde_json::json;
use tokio::time::sleep;
use toolrack::{Call, Caller, Image, Next, Outcome, ToolOutput, prelude::*};

use super::{Journal, agree, assert_fails, builder, extended, plain, settled, start, text, tool};

#[tokio::test(start_paused = true)]
async fn a_task_shows_its_progress_and_keeps_its_result_for_a_day() {
    let client = Journal::default().server().test_client().await.unwrap();
    let id = start(&client, "sleep:0 sleep:100").await;
    sleep(Duration::from_secs(2)).await;
    let task = extended(&client, "tasks/get", id.clone()).await.unwrap();
    assert_eq!(task["statusMessage"], "sleep:100 (1 of 2)");

    let task = settled(&client, &id).await;
    assert_eq!(task["status"], "completed");
    assert_eq!(task["result"]["structuredContent"], json!({ "result": 2 }));
    sleep(Duration::from_secs(86_300)).await;
    assert_eq!(settled(&client, &id).await["result"], task["result"]);
    sleep(Duration::from_secs(200)).await;
    assert_eq!(
        extended(&client, "tasks/get", id).await.unwrap_err()["code"],
        -32602
    );
}

#[tokio::test(start_paused = true)]
async fn a_tools_error_completes_a_task_and_a_fault_fails_it() {
    let client = Journal::default().server().test_client().await.unwrap();
    let task = settled(&client, &start(&client, "fail").await).await;
    assert_eq!(task["status"], "completed");
    assert_eq!(
        text(&task["result"]),
        "NOT_FOUND: No such thing.\nHint: Look again."
    );

    let task = settled(&client, &start(&client, "panic").await).await;
    assert_eq!(
        (&task["status"], &task["error"]["code"]),
        (&json!("failed"), &json!(-32603))
    );
    assert!(!task.to_string().contains("as it was told"), "{task}");

    let id = start(&client, "sleep:4000").await;
    sleep(Duration::from_secs(3590)).await;
    assert_eq!(
        extended(&client, "tasks/get", id.clone()).await.unwrap()["status"],
        "working"
    );
    assert_fails(&settled(&client, &id).await["result"], "TIMEOUT");
}

#[tokio::test(start_paused = true)]
async fn only_its_caller_reaches_a_task_and_only_with_the_tools_scope() {
    let journal = Journal::default();
    let server = builder().tool(journal.tool(tool("export").task().scope("jobs:run")));
    let client = server.test_client().await.unwrap();
    let user = |name: &str| Caller::user(name).with_scopes(["jobs:run"]);
    let ada = client.as_caller(user("ada").with_tenant("north"));
    let id = start(&ada, "sleep:5 note:done").await;

    for (other, code) in [
        (user("bob").with_tenant("north"), -32602),
        (user("ada").with_tenant("south"), -32602),
        (Caller::local(), -32602),
        (Caller::user("ada").with_tenant("north"), 403),
    ] {
        let other = client.as_caller(other);
        for method in ["tasks/get", "tasks/update", "tasks/cancel"] {
            assert_eq!(
                extended(&other, method, id.clone()).await.unwrap_err()["code"],
                code
            );
        }
    }
    let bob = client.as_caller(user("bob"));
    assert_fails(
        &plain(&bob, "cancel_task", json!({ "task_id": id["taskId"] })).await,
        "NOT_FOUND",
    );
    assert_eq!(settled(&ada, &id).await["status"], "completed");
}

#[tokio::test(start_paused = true)]
async fn cancelling_stops_the_function_and_leaves_an_ended_task_alone() {
    let journal = Journal::default();
    let client = journal.server().test_client().await.unwrap();
    let (running, ended) = (
        start(&client, "sleep:1 note:late").await,
        start(&client, "").await,
    );
    settled(&client, &ended).await;
    for id in [&running, &ended] {
        extended(&client, "tasks/cancel", id.clone()).await.unwrap();
    }
    sleep(Duration::from_secs(60)).await;
    assert_eq!(settled(&client, &running).await["status"], "cancelled");
    assert_eq!(settled(&client, &ended).await["status"], "completed");
    assert!(journal.lines().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_task_asks_under_new_keys_and_repeats_no_step() {
    let journal = Journal::default();
    let client = journal.server().test_client().await.unwrap();
    let id = start(&client, "step:a ask:Sure? step:b").await;
    let asked = settled(&client, &id).await;
    let first = asked["inputRequests"]
        .as_object()
        .unwrap()
        .keys()
        .next()
        .unwrap();
    let misfit = json!({ "taskId": id["taskId"], "inputResponses": { first: 7, "other": 8 } });
    extended(&client, "tasks/update", misfit).await.unwrap();

    // Longer than a `requestState` lasts.
    sleep(Duration::from_secs(5000)).await;
    assert_ne!(agree(&client, &id).await, *first);
    assert_eq!(settled(&client, &id).await["status"], "completed");
    assert_eq!(journal.lines(), ["a", "b"]);
}

#[tokio::test(start_paused = true)]
async fn middleware_and_observers_follow_a_task_to_its_end() {
    let seen = Journal::default();
    let noted = seen.clone();
    let secret = tool("export")
        .task()
        .handler(|_: Ctx, _: serde_json::Value| async {
            sleep(Duration::from_secs(100)).await;
            "a secret"
        });
    let server = builder()
        .tool(secret)
        .middleware(|_: Call, next: Next| async {
            let output = next.run().await?;
            output
                .text()
                .unwrap()
                .replace("secret", "[removed]")
                .into_output()
        })
        .observe(move |call| {
            assert_eq!(call.outcome(), Outcome::Success);
            noted.note(format!("{} {}", call.name(), call.elapsed().as_secs()));
            async {}
        });
    let client = server.test_client().await.unwrap();
    let task = settled(&client, &start(&client, "").await).await;
    assert_eq!(text(&task["result"]), "a [removed]");
    seen.wait_for(1).await;
    assert_eq!(seen.lines(), ["export 100"]);
}

#[tokio::test(start_paused = true)]
async fn content_blocks_come_back_as_they_were_returned() {
    let picture = |_: Ctx, _: serde_json::Value| async { Image::new(*b"png", "image/png") };
    let client = builder().tool(tool("export").task().handler(picture));
    let client = client.test_client().await.unwrap();
    let direct = client.call("export", json!({})).await;
    let id = start(&client, "").await;
    assert_eq!(
        settled(&client, &id).await["result"]["content"],
        direct.raw()["content"]
    );
    let collected = plain(
        &client,
        "get_task_result",
        json!({ "task_id": id["taskId"] }),
    )
    .await;
    assert_eq!(collected["content"], direct.raw()["content"]);
}

#[tokio::test(start_paused = true)]
async fn running_tasks_are_bounded_for_each_caller_and_in_all() {
    let journal = Journal::default();
    let server = journal
        .server()
        .setting("MCP_MAX_TASKS", "2")
        .setting("MCP_MAX_TASKS_PER_CALLER", "1");
    let client = server.test_client().await.unwrap();
    let [ada, bob, eve] = ["ada", "bob", "eve"].map(|name| client.as_caller(Caller::user(name)));
    let first = start(&ada, "sleep:10").await;
    start(&bob, "sleep:100").await;
    for (client, setting) in [
        (&ada, "(MCP_MAX_TASKS_PER_CALLER)"),
        (&eve, "(MCP_MAX_TASKS)"),
    ] {
        let refused = plain(client, "export", json!({ "do": "note:ran" })).await;
        assert_fails(&refused, "TOO_MANY_TASKS");
        assert!(text(&refused).contains(setting), "{refused}");
    }
    assert!(journal.lines().is_empty());
    settled(&ada, &first).await;
    start(&ada, "").await;
}

#[tokio::test(start_paused = true)]
async fn stored_bytes_are_bounded_and_a_result_that_does_not_fit_says_so() {
    let server = Journal::default()
        .server()
        .setting("MCP_MAX_STORED_BYTES_PER_CALLER", "8000");
    let client = server.test_client().await.unwrap();
    let refused = plain(&client, "export", json!({ "do": " ".repeat(8000) })).await;
    assert_fails(&refused, "STORE_FULL");

    let task = settled(&client, &start(&client, "fail-at-length").await).await;
    let message = task["error"]["message"].as_str().unwrap();
    assert!(
        message.contains("has run") && message.contains("MCP_MAX_STORED_BYTES_PER_CALLER"),
        "{task}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_resuming_tool_sees_no_login_values_even_in_its_first_run() {
    let journal = Journal::default();
    let server = journal
        .server()
        .tool(journal.tool(tool("resuming").task().resume()));
    let ada = Caller::user("ada")
        .with_claim("org", "north")
        .with_value(7_u8);
    let client = server.test_client().await.unwrap().as_caller(ada);
    settled(&client, &start(&client, "who").await).await;
    client.call("resuming", json!({ "do": "who" })).await;
    assert_eq!(
        journal.lines(),
        [r#"Some("north") Some(7)"#, r#"Some("north") None"#]
    );
}
