//! Sharing, changing and deleting what is already stored.

use serde_json::{Value, json};

use crate::{harness::*, scratch::Scratch};

async fn versions(user: &User, lens: &Value) -> Value {
    let page = user
        .ok("list_lens_versions", json!({"lens_id": lens}))
        .await;
    assert_eq!(page["total"], page["items"].as_array().unwrap().len());
    each(&page["items"], "semver")
}

#[tokio::test]
async fn new_readers_get_no_earlier_version() {
    let bench = Bench::new().await;
    let (Bench { ann, bob, .. }, stranger) = (&bench, bench.anonymous().await);
    let lens = ann.lens("Draft", "private").await;
    let with = |more| merged(json!({"lens_id": lens}), more);
    let rewrite = |text| with(json!({"template_body": format!("{text}{FILLER}")}));
    let share = |to| ann.ok("set_lens_visibility", with(json!({"visibility": to})));
    let secret = ann.ok("update_lens", rewrite("[[Secret]]")).await["head_version_id"].take();
    let pinned = json!([{"name": "a", "lens_id": lens, "version_id": secret}]);
    let workflow = json!({"workflow_id": ann.workflow(pinned.clone(), "public").await});

    // One call both removes the secret and shares.
    let clean = merged(rewrite("Three"), json!({"visibility": "community"}));
    ann.ok("update_lens", clean).await;
    let by_id = with(json!({"version_id": secret}));
    for (tool, arguments) in [
        ("get_lens_version", with(json!({"semver": "2.0.0"}))),
        ("get_lens_version", by_id.clone()),
        ("run_lens", by_id.clone()),
        ("extract_lens_params", by_id.clone()),
        (
            "validate_lens_params",
            merged(by_id.clone(), json!({"values": {}})),
        ),
        ("create_workflow", json!({"title": "W", "steps": pinned})),
        ("run_workflow", workflow.clone()),
    ] {
        bob.fails("NOT_FOUND", tool, arguments).await;
    }
    assert_eq!(bob.ok("get_workflow", workflow).await["inputs"], json!([]));
    ann.ok("get_lens_version", by_id).await;

    ann.ok("update_lens", rewrite("Four")).await;
    share("community").await;
    share("public").await;
    ann.ok("update_lens", rewrite("Five")).await;
    share("public").await;
    assert_eq!(
        versions(bob, &lens).await,
        json!(["5.0.0", "4.0.0", "3.0.0"])
    );
    assert_eq!(versions(&stranger, &lens).await, json!(["5.0.0", "4.0.0"]));

    share("private").await;
    ann.ok("update_lens", rewrite("Secret again")).await;
    ann.ok("update_lens", rewrite("Seven")).await;
    share("public").await;
    assert_eq!(versions(bob, &lens).await, json!(["7.0.0"]));
    assert_eq!(versions(&stranger, &lens).await, json!(["7.0.0"]));
    assert_eq!(versions(ann, &lens).await.as_array().unwrap().len(), 7);
}

/// Every row of a table, as text.
async fn dump(database: &Scratch, table: &str) -> String {
    let row = match database.file() {
        None => format!("CAST({table} AS TEXT)"),
        Some(_) => {
            let names = format!("SELECT name FROM pragma_table_info('{table}')");
            format!("concat({})", database.sql(&names).await.join(", "))
        }
    };
    database
        .sql(&format!("SELECT {row} FROM {table}"))
        .await
        .concat()
}

#[tokio::test]
async fn deleting_erases_the_text() {
    let Bench {
        ann, bob, database, ..
    } = Bench::new().await;
    // A text index would hold these three characters as they are.
    let secret = "秘密だ";
    let lens = ann.lens("Forked", "public").await;
    let fork = bob.ok("fork_lens", json!({"source_lens_id": lens})).await;
    for padding in [1, 900] {
        let body = format!("[[{secret}!]]{}{secret}", FILLER.repeat(padding));
        let edit =
            json!({"lens_id": lens, "title": secret, "description": secret, "template_body": body});
        ann.ok("update_lens", edit).await;
    }
    let steps = json!([{"name": "a", "lens_id": lens}]);
    let workflow = json!({"title": secret, "description": secret, "steps": steps});
    let workflow = ann.ok("create_workflow", workflow).await["workflow_id"].take();
    ann.ok("run_workflow", json!({"workflow_id": workflow}))
        .await;
    let tables = ["lenses", "lens_versions", "workflows"];
    for table in tables {
        assert!(dump(&database, table).await.contains(secret), "{table}");
    }

    ann.ok("delete_lens", json!({"lens_id": lens, "confirm": true}))
        .await;
    ann.ok(
        "delete_workflow",
        json!({"workflow_id": workflow, "confirm": true}),
    )
    .await;
    for table in tables {
        assert!(!dump(&database, table).await.contains(secret), "{table}");
    }
    let kept = bob
        .ok("get_lens", json!({"lens_id": fork["lens_id"]}))
        .await;
    assert_eq!(kept["template_body"], fork["template_body"]);
    if let Some(file) = database.file() {
        database.sql("PRAGMA wal_checkpoint(TRUNCATE)").await;
        let bytes = std::fs::read(file).unwrap();
        let text = String::from_utf8_lossy(&bytes);
        assert!(text.contains("Forked") && !text.contains("密だ"));
    }
}

#[tokio::test]
async fn a_run_keeps_the_steps_that_it_started_with() {
    let Bench {
        ann,
        bob,
        database: _database,
        ..
    } = Bench::new().await;
    let (old, new) = (
        ann.lens("Old [[Text!]]", "public").await,
        ann.lens("New", "public").await,
    );
    let steps = json!([{"name": "a", "lens_id": old}, step_after("a", "b", &old)]);
    let id = json!({"workflow_id": ann.workflow(steps, "public").await});
    let with = |more| merged(id.clone(), more);
    let run = bob.ok("run_workflow", id.clone()).await;

    let before = ann.ok("get_workflow", id.clone()).await;
    let unknown = json!([{"name": "a", "lens_id": NO_SUCH_ID}]);
    for (user, code, tool, more) in [
        (
            &bob,
            "FORBIDDEN",
            "update_workflow",
            json!({"title": "Mine"}),
        ),
        (
            &bob,
            "FORBIDDEN",
            "delete_workflow",
            json!({"confirm": true}),
        ),
        (&ann, "BAD_INPUT", "update_workflow", json!({})),
        (
            &ann,
            "BAD_INPUT",
            "update_workflow",
            json!({"steps": [step_after("a", "a", &old)]}),
        ),
        (
            &ann,
            "NOT_FOUND",
            "update_workflow",
            json!({"title": "Half", "steps": unknown}),
        ),
        (&ann, "CONFIRMATION_REQUIRED", "delete_workflow", json!({})),
    ] {
        user.fails(code, tool, with(more)).await;
    }
    assert_eq!(ann.ok("get_workflow", id.clone()).await, before);

    let edit = json!({"title": "Renamed", "steps": [{"name": "only", "lens_id": new}]});
    assert_eq!(
        ann.ok("update_workflow", with(edit)).await["title"],
        "Renamed"
    );
    let later = bob.ok("run_workflow", id.clone()).await;
    assert_eq!(each(&later["steps"], "step"), json!(["only"]));
    let next = bob.submit(&run, "a", "x").await;
    assert_eq!(
        next["ready"][0]["resolved_prompt"],
        format!("Old x{FILLER}")
    );

    ann.ok("update_workflow", with(json!({"visibility": "private"})))
        .await;
    bob.fails("NOT_FOUND", "get_workflow", id.clone()).await;
    ann.ok("delete_workflow", with(json!({"confirm": true})))
        .await;
    for (tool, more) in [
        ("get_workflow", json!({})),
        ("run_workflow", json!({})),
        ("update_workflow", json!({"visibility": "public"})),
        ("delete_workflow", json!({"confirm": true})),
    ] {
        ann.fails("NOT_FOUND", tool, with(more)).await;
    }
    assert_eq!(
        ann.ok("list_workflows", json!({"offset": 1})).await["total"],
        0
    );
    let failure = json!({"run_id": run["run_id"], "step": "b", "error": "No"});
    bob.ok("submit_workflow_step", failure).await;
    let retry = bob
        .ok("retry_workflow", json!({"run_id": run["run_id"]}))
        .await;
    assert_eq!(bob.submit(&retry, "b", "y").await["status"], "completed");
}

#[tokio::test]
async fn a_user_deletes_only_their_own_runs_of_one_workflow() {
    let Bench {
        ann,
        bob,
        database: _database,
        ..
    } = Bench::new().await;
    let steps = json!([{"name": "a", "lens_id": ann.lens("Step", "public").await}]);
    let id = json!({"workflow_id": ann.workflow(steps.clone(), "public").await});
    let other = json!({"workflow_id": ann.workflow(steps, "public").await});
    let start = async |user: &User, workflow: &Value| json!({"run_id": user.ok("run_workflow", workflow.clone()).await["run_id"]});
    let (anns, elsewhere) = (start(&ann, &id).await, start(&bob, &other).await);
    let failed = start(&bob, &id).await;
    let failure = merged(failed.clone(), json!({"step": "a", "error": "No"}));
    bob.ok("submit_workflow_step", failure).await;
    bob.ok("retry_workflow", failed.clone()).await;

    bob.fails("CONFIRMATION_REQUIRED", "delete_workflow_runs", id.clone())
        .await;
    let sure = merged(id, json!({"confirm": true}));
    assert_eq!(
        bob.ok("delete_workflow_runs", sure.clone()).await["deleted_runs"],
        2
    );
    bob.fails("NOT_FOUND", "delete_workflow_runs", sure).await;
    bob.fails("NOT_FOUND", "get_workflow_run_logs", failed)
        .await;
    bob.ok("get_workflow_run_logs", elsewhere).await;
    ann.ok("get_workflow_run_logs", anns).await;
}
