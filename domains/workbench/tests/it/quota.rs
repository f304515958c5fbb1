use serde_json::{Value, json};
use toolrack::Server;

use crate::{harness::*, scratch::Scratch};

async fn limited(database: &Scratch, bytes: u32, name: &str) -> User {
    let server = Server::builder()
        .setting("WORKBENCH_DATABASE_URL", &database.url)
        .setting("WORKBENCH_QUOTA_BYTES", bytes.to_string());
    User::of(&server.test_client().await.unwrap(), name)
}

/// What `name` stores, as a refusal tells it.
async fn stored(database: &Scratch, name: &str) -> Value {
    let lens = json!({"title": "T", "template_body": FILLER});
    let user = limited(database, 1, name).await;
    let error = user.fails("QUOTA_EXCEEDED", "create_lens", lens).await;
    let details = error.split_once("Details: ").unwrap().1;
    serde_json::from_str::<Value>(details).unwrap()["stored_bytes"].take()
}

#[tokio::test]
async fn a_full_quota_refuses_growth_until_room_is_made() {
    let database = Scratch::new().await;
    let ann = limited(&database, 25_000, "ann").await;
    // 10,000 bytes.
    let large = json!({"title": "T", "template_body": "é".repeat(5_000)});
    let first = ann.ok("create_lens", large.clone()).await;
    ann.ok("create_lens", large.clone()).await;
    let error = ann
        .fails("QUOTA_EXCEEDED", "create_lens", large.clone())
        .await;
    assert!(
        error.contains("you store 21030 of your 25000") && error.contains("WORKBENCH_QUOTA_BYTES"),
        "{error}"
    );
    assert_eq!(ann.ok("list_lenses", json!({})).await["total"], 2);
    let bob = limited(&database, 25_000, "bob").await;
    bob.ok("create_lens", large.clone()).await;

    // Far over the quota, one can still withdraw and delete.
    let over = limited(&database, 1, "ann").await;
    let with = |more| merged(json!({"lens_id": first["lens_id"]}), more);
    over.ok(
        "set_lens_visibility",
        with(json!({"visibility": "private"})),
    )
    .await;
    over.ok("delete_lens", with(json!({"confirm": true}))).await;
    ann.ok("create_lens", large.clone()).await;
    limited(&database, 0, "ann")
        .await
        .ok("create_lens", large)
        .await;
}

#[tokio::test]
async fn every_tool_that_stores_text_counts_it() {
    let Bench { ann, database, .. } = Bench::new().await;
    let lens = ann.lens("Step", "private").await;
    let steps = json!([{"name": "a", "lens_id": lens}]);
    let workflow = ann.workflow(steps.clone(), "private").await;
    let run = ann
        .ok("run_workflow", json!({"workflow_id": workflow}))
        .await["run_id"]
        .take();
    let failed = ann
        .ok("run_workflow", json!({"workflow_id": workflow}))
        .await["run_id"]
        .take();
    let [open, silent, _] = ann.open_battle(json!({})).await;
    let [voting, judged, _] = ann.voting_battle(json!({})).await;

    let full = limited(&database, 1, "ann").await;
    for (tool, arguments) in [
        (
            "update_lens",
            json!({"lens_id": lens, "template_body": FILLER}),
        ),
        (
            "update_lens",
            json!({"lens_id": lens, "description": "More"}),
        ),
        ("fork_lens", json!({"source_lens_id": lens})),
        ("create_workflow", json!({"title": "W", "steps": steps})),
        (
            "update_workflow",
            json!({"workflow_id": workflow, "description": "More"}),
        ),
        (
            "run_workflow",
            json!({"workflow_id": workflow, "inputs": {"a": "b"}}),
        ),
        (
            "submit_workflow_step",
            json!({"run_id": run, "step": "a", "output": "x"}),
        ),
        (
            "submit_workflow_step",
            json!({"run_id": failed, "step": "a", "error": "x"}),
        ),
        ("retry_workflow", json!({"run_id": failed})),
        ("create_battle", json!({"title": "B", "task_prompt": "T"})),
        (
            "submit_battle_run",
            json!({"battle_id": open, "contender_id": silent, "content_text": "x"}),
        ),
        (
            "submit_battle_vote",
            json!({"battle_id": voting, "contender_id": judged, "score": 1, "reasons": "x"}),
        ),
    ] {
        full.fails("QUOTA_EXCEEDED", tool, arguments.clone()).await;
        ann.ok(tool, arguments).await;
    }

    // The running total is what a fresh count finds, before and after deletions.
    let sure = json!({"workflow_id": workflow, "confirm": true});
    let mut totals = Vec::new();
    for (tool, arguments) in [
        ("delete_workflow_runs", sure.clone()),
        ("delete_workflow", sure),
        ("delete_lens", json!({"lens_id": lens, "confirm": true})),
        (
            "archive_lens",
            json!({"lens_id": ann.lens("Last", "private").await}),
        ),
    ] {
        let running = stored(&database, "ann").await;
        database.sql("UPDATE lensers SET stored_bytes = NULL").await;
        assert_eq!(stored(&database, "ann").await, running, "before {tool}");
        ann.lens("Counts anew", "private").await;
        let before = stored(&database, "ann").await;
        full.ok(tool, arguments).await;
        totals.push(stored(&database, "ann").await.as_u64() < before.as_u64());
    }
    assert_eq!(totals, [true, true, true, false]);
}
