//! Two servers on one SQLite file. `.ci/checks/tasks` kills real processes, on Postgres.

use std::path::Path;

use serde_json::json;
use toolrack::{Builder, Caller, Ctx, testing::TestClient};

use super::{Journal, agree, assert_fails, builder, extended, plain, settled, start, tool};

async fn replica(server: Builder, folder: &Path) -> TestClient {
    let url = format!("sqlite://{}", folder.join("store.db").display());
    let server = server
        .setting("MCP_STORE_URL", url)
        .setting("MCP_SHUTDOWN_TIMEOUT_SECS", "0");
    let ada = Caller::user("ada").with_claim("org", "north");
    server.test_client().await.unwrap().as_caller(ada)
}

fn resuming(journal: &Journal) -> Builder {
    builder().tool(journal.tool(tool("export").task().resume()))
}

#[tokio::test]
async fn another_replica_reads_answers_and_cancels() {
    let (journal, folder) = (Journal::default(), tempfile::tempdir().unwrap());
    let ended = journal.clone();
    let observed = journal.server().observe(move |call| {
        ended.note(call.outcome().label());
        async {}
    });
    let (one, two) = (
        replica(observed, folder.path()).await,
        replica(journal.server(), folder.path()).await,
    );
    let id = start(&one, "hang-until:never").await;
    extended(&two, "tasks/cancel", id.clone()).await.unwrap();
    assert_eq!(settled(&one, &id).await["status"], "cancelled");
    journal.wait_for(1).await;

    // A task that waits for an answer needs no process.
    let id = start(&one, "step:a ask:Sure? step:b").await;
    settled(&one, &id).await;
    one.server().shutdown().await;
    agree(&two, &id).await;
    assert_eq!(settled(&two, &id).await["status"], "completed");
    assert_eq!(journal.lines(), ["cancelled", "a", "input_required", "b"]);
}

#[tokio::test]
async fn at_shutdown_a_task_fails_and_a_keys_outcome_is_unknown() {
    let (journal, folder) = (Journal::default(), tempfile::tempdir().unwrap());
    let server = || {
        journal
            .server()
            .tool(journal.tool(tool("pay").at_most_once()))
    };
    let (one, two) = (
        replica(server(), folder.path()).await,
        replica(server(), folder.path()).await,
    );
    let id = start(&one, "note:a hang-until:never").await;
    let arguments = || json!({ "idempotency_key": "k", "do": "note:b hang-until:never" });
    let (paid, ()) = tokio::join!(one.call("pay", arguments()), async {
        journal.wait_for(2).await;
        one.server().shutdown().await;
    });
    assert!(paid.is_error());

    let task = settled(&two, &id).await;
    assert_eq!(task["status"], "failed");
    assert!(
        task["statusMessage"]
            .as_str()
            .unwrap()
            .contains("was interrupted"),
        "{task}"
    );
    assert_fails(&plain(&two, "pay", arguments()).await, "OUTCOME_UNKNOWN");
    assert_eq!(journal.lines(), ["a", "b"]);
}

#[tokio::test]
async fn with_resume_it_goes_on_elsewhere_from_its_last_step() {
    let (journal, folder) = (Journal::default(), tempfile::tempdir().unwrap());
    let one = replica(resuming(&journal), folder.path()).await;
    let id = start(
        &one,
        "step:a ask:Sure? step:b who hang-until:restarted step:c",
    )
    .await;
    agree(&one, &id).await;
    journal.wait_for(3).await;
    one.server().shutdown().await;
    journal.note("restarted");

    let two = replica(resuming(&journal), folder.path()).await;
    assert_eq!(
        settled(&two, &id).await["result"]["structuredContent"]["result"],
        6
    );
    let who = r#"Some("north") None"#;
    assert_eq!(journal.lines(), ["a", "b", who, "restarted", who, "c"]);
}

#[tokio::test]
async fn it_does_not_resume_with_changed_arguments_or_an_unstored_step() {
    let (journal, folder) = (Journal::default(), tempfile::tempdir().unwrap());
    let server = resuming(&journal).setting("MCP_MAX_STORED_BYTES", "8000");
    let one = replica(server, folder.path()).await;
    let changed = start(&one, "note:a hang-until:never").await;
    let unstored = start(&one, "large-step note:b hang-until:never").await;
    journal.wait_for(2).await;
    one.server().shutdown().await;

    let deployed = tool("export")
        .task()
        .resume()
        .handler(|_: Ctx, _: serde_json::Value| async {});
    let two = replica(builder().tool(deployed), folder.path()).await;
    for (id, why) in [
        (changed, "arguments have changed"),
        (unstored, "was interrupted"),
    ] {
        let task = settled(&two, &id).await;
        assert!(
            task["error"]["message"].as_str().unwrap().contains(why),
            "{task}"
        );
    }
}

#[tokio::test]
async fn calls_that_are_not_on_record_leave_the_store_unopened() {
    let (journal, folder) = (Journal::default(), tempfile::tempdir().unwrap());
    let server = journal.server().tool(journal.tool(tool("quick")));
    let client = replica(server, folder.path()).await;
    plain(&client, "quick", json!({ "do": "step:a" })).await;
    client.call("export", json!({ "do": "step:b" })).await;
    client.server().shutdown().await;
    assert_eq!(journal.lines(), ["a", "b"]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
