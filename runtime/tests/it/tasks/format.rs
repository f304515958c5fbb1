//! The records of format 1, as version 0.2.0 wrote them, still open whole.

use std::{collections::HashMap, time::Duration};

use serde::Deserialize;
use serde_json::{json, value::RawValue};
use toolrack::{
    Caller,
    store::{Key, LeaseChange, MemoryStore, Store, Write},
    testing::TestClient,
};

use super::{Journal, agree, assert_fails, plain, settled, text, tool};

#[derive(Deserialize)]
struct Saved {
    name: String,
    id: String,
    is_leased: bool,
    value: Box<RawValue>,
}

/// A client who owns the records, and their ids by name. Each lease has lapsed, as after a crash.
async fn restore(journal: &Journal) -> (TestClient, HashMap<String, String>) {
    let caller = Caller::user("ada").with_tenant("acme");
    let store = MemoryStore::default();
    let mut ids = HashMap::new();
    for line in include_str!("format-1.jsonl").lines() {
        let saved: Saved = serde_json::from_str(line).unwrap();
        let kind = if saved.name == "rest" {
            "result"
        } else {
            "call"
        };
        let mut write = Write::new(saved.value.get(), Duration::from_secs(3600));
        if saved.is_leased {
            write = write.lease(LeaseChange::Take(Duration::ZERO));
        }
        let key = Key::new(kind, caller.owner().unwrap(), &saved.id);
        drop(store.put(&key, None, write).await.unwrap());
        ids.insert(saved.name, saved.id);
    }
    let builder = journal
        .server()
        .store(store)
        .tool(journal.tool(tool("pay").at_most_once()))
        .tool(journal.tool(tool("import").task().resume()));
    #[cfg(feature = "truncation")]
    let builder = builder.setting("MCP_MAX_RESULT_CHARS", "500");
    (builder.test_client().await.unwrap().as_caller(caller), ids)
}

#[tokio::test(start_paused = true)]
async fn finished_calls_give_their_results_and_used_keys_run_nothing() {
    let journal = Journal::default();
    journal.note("restarted");
    let (client, ids) = restore(&journal).await;
    let task = async |name: &str| settled(&client, &json!({ "taskId": ids[name] })).await;
    assert_eq!(
        task("finished").await["result"]["structuredContent"],
        json!({ "result": 1 })
    );
    assert_eq!(
        text(&task("failed").await["result"]),
        "NOT_FOUND: No such thing.\nHint: Look again."
    );
    assert_eq!(task("panicked").await["status"], "failed");
    assert_eq!(task("cancelled").await["status"], "cancelled");

    let repeat = plain(
        &client,
        "pay",
        json!({ "do": "note:paid", "idempotency_key": "done" }),
    )
    .await;
    assert_eq!(repeat["structuredContent"], json!({ "result": 1 }));
    let repeat = plain(
        &client,
        "pay",
        json!({ "do": "hang-until:restarted", "idempotency_key": "cut" }),
    )
    .await;
    assert_fails(&repeat, "OUTCOME_UNKNOWN");
    assert!(!journal.lines().contains(&"paid".to_owned()));

    #[cfg(feature = "truncation")]
    {
        let rest = plain(
            &client,
            "read_result",
            json!({ "handle": format!("{}_0", ids["rest"]) }),
        )
        .await;
        assert!(text(&rest).starts_with("a line\n"));
    }
}

#[tokio::test(start_paused = true)]
async fn half_done_tasks_go_on_without_repeating_their_steps() {
    let journal = Journal::default();
    journal.note("restarted");
    let (client, ids) = restore(&journal).await;
    let resuming = json!({ "taskId": ids["resuming"] });
    assert_eq!(settled(&client, &resuming).await["status"], "completed");
    let asking = json!({ "taskId": ids["asking"] });
    agree(&client, &asking).await;
    assert_eq!(settled(&client, &asking).await["status"], "completed");
    assert_eq!(
        journal.lines(),
        ["restarted", r#"Some("acme") None"#, "shipped"]
    );
}
