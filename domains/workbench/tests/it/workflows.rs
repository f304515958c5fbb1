use serde_json::{Value, json};

use crate::harness::*;

#[tokio::test]
async fn a_broken_graph_is_refused() {
    let Bench {
        ann,
        database: _database,
        ..
    } = Bench::new().await;
    let lens = &ann.lens("Use [[Text]]", "private").await;
    let fed = |params| json!([{"name": "a", "lens_id": lens, "params": params}]);
    for (steps, cause) in [
        (json!([step_after("a", "a", lens)]), "cycle"),
        (
            json!([
                step_after("c", "a", lens),
                step_after("a", "b", lens),
                step_after("b", "c", lens)
            ]),
            "cycle",
        ),
        (json!([step_after("z", "a", lens)]), "not a step"),
        (
            json!([{"name": "a", "lens_id": lens}, {"name": " A", "lens_id": lens}]),
            "another step",
        ),
        (json!([{"name": "a\0", "lens_id": lens}]), "printable"),
        (fed(json!([{"label": "Text"}])), "exactly one"),
        (
            fed(json!([{"label": "Text", "value": "x", "from_input": "y"}])),
            "exactly one",
        ),
        (
            fed(json!([{"label": "Text", "value": "x"}, {"label": "text", "value": "y"}])),
            "twice",
        ),
        (
            fed(json!([{"label": "Txet", "value": "x"}])),
            "only these parameters",
        ),
    ] {
        let error = ann
            .fails(
                "BAD_INPUT",
                "create_workflow",
                json!({"title": "W", "steps": steps}),
            )
            .await;
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(ann.ok("list_workflows", json!({})).await["total"], 0);
}

/// `left` and `right` run side by side, and `join` reads both.
async fn diamond(user: &User) -> Value {
    let side = user.lens("Side", "private").await;
    let join = user.lens("[[Left]]+[[Right]] [[Note]]", "private").await;
    let feeds =
        json!([{"label": "Left", "from_step": "left"}, {"label": "Right", "from_step": "right"}]);
    let steps = json!([{"name": "left", "lens_id": side}, {"name": "right", "lens_id": side}, {"name": "join", "lens_id": join, "params": feeds}]);
    json!({"workflow_id": user.workflow(steps, "private").await, "inputs": {"note": "n"}})
}

#[tokio::test]
async fn a_step_waits_for_all_of_its_sources_and_finishes_once() {
    let Bench {
        ann,
        database: _database,
        ..
    } = Bench::new().await;
    let start = diamond(&ann).await;
    ann.fails(
        "MISSING_PARAMS",
        "run_workflow",
        json!({"workflow_id": start["workflow_id"]}),
    )
    .await;
    let run = ann.ok("run_workflow", start).await;
    assert_eq!(each(&run["ready"], "step"), json!(["left", "right"]));
    let next = ann.submit(&run, "right", "[[Note]]").await;
    assert_eq!(each(&next["ready"], "step"), json!(["left"]));
    assert_eq!(ann.submit(&run, "right", "[[Note]]").await, next);
    for (code, result) in [
        (
            "INVALID_TRANSITION",
            json!({"step": "right", "output": "other"}),
        ),
        (
            "INVALID_TRANSITION",
            json!({"step": "join", "output": "early"}),
        ),
        ("NOT_FOUND", json!({"step": "middle", "output": "x"})),
        ("BAD_INPUT", json!({"step": "left"})),
        (
            "BAD_INPUT",
            json!({"step": "left", "output": "x", "error": "y"}),
        ),
    ] {
        ann.fails(
            code,
            "submit_workflow_step",
            merged(result, json!({"run_id": run["run_id"]})),
        )
        .await;
    }
    assert_eq!(
        ann.submit(&run, "left", "").await["ready"][0]["resolved_prompt"],
        format!("+[[Note]] n{FILLER}")
    );
}

#[tokio::test]
async fn a_retry_keeps_a_step_that_finished_after_the_failure() {
    let Bench {
        ann,
        database: _database,
        ..
    } = Bench::new().await;
    let run = ann.ok("run_workflow", diamond(&ann).await).await;
    let id = json!({"run_id": run["run_id"]});
    ann.fails("INVALID_TRANSITION", "retry_workflow", id.clone())
        .await;
    let failed = ann
        .ok(
            "submit_workflow_step",
            merged(id.clone(), json!({"step": "left", "error": "No"})),
        )
        .await;
    assert_eq!(failed["ready"], json!([]));
    ann.submit(&run, "right", "R").await;
    let retry = ann.ok("retry_workflow", id.clone()).await;
    assert_eq!(
        each(&retry["steps"], "status"),
        json!(["ready", "completed", "pending"])
    );
    assert_eq!(ann.ok("retry_workflow", id).await, retry);
}

#[tokio::test]
async fn an_idempotency_key_holds_for_a_day() {
    let Bench { ann, database, .. } = Bench::new().await;
    let start = merged(diamond(&ann).await, json!({"idempotency_key": "k"}));
    let first = ann.ok("run_workflow", start.clone()).await;
    ann.fails(
        "BAD_INPUT",
        "run_workflow",
        merged(start.clone(), json!({"inputs": {"note": "other"}})),
    )
    .await;
    for (hours_later, same) in [(23_i64, true), (1, false)] {
        database
            .sql(&format!(
                "UPDATE workflow_runs SET created_at = created_at - {}",
                hours_later * 3_600_000_000
            ))
            .await;
        assert_eq!(
            ann.ok("run_workflow", start.clone()).await["run_id"] == first["run_id"],
            same
        );
    }
}

#[tokio::test]
async fn a_user_starts_thirty_runs_a_minute() {
    let Bench {
        ann, bob, database, ..
    } = Bench::new().await;
    let start = diamond(&ann).await;
    for _ in 0..30 {
        ann.ok("run_workflow", start.clone()).await;
    }
    // However slow the machine was, they count as recent.
    database
        .sql("UPDATE workflow_runs SET created_at = created_at + 3600000000")
        .await;
    ann.fails("RATE_LIMITED", "run_workflow", start.clone())
        .await;
    bob.ok("run_workflow", diamond(&bob).await).await;
    database
        .sql("UPDATE workflow_runs SET created_at = created_at - 3660000000")
        .await;
    ann.ok("run_workflow", start).await;
}

#[tokio::test]
async fn a_step_follows_its_lens_unless_it_names_a_version() {
    let Bench {
        ann,
        database: _database,
        ..
    } = Bench::new().await;
    let lens = ann.lens("Old [[Text]]", "private").await;
    let old = &ann.ok("get_lens", json!({"lens_id": lens})).await["head_version_id"];
    let feeds = json!([{"label": "Text", "value": "x"}]);
    let steps = json!([{"name": "a", "lens_id": lens, "params": feeds}, {"name": "b", "lens_id": lens, "version_id": old, "params": feeds}]);
    let start = json!({"workflow_id": ann.workflow(steps, "private").await});
    let rewrite = |text| {
        ann.ok(
            "update_lens",
            json!({"lens_id": lens, "template_body": format!("{text}{FILLER}")}),
        )
    };

    rewrite("New [[Text]]").await;
    let run = ann
        .ok(
            "run_lens",
            merged(
                start.clone(),
                json!({"lens_id": lens, "param_values": {"text": "y"}}),
            ),
        )
        .await;
    assert_eq!(run["persisted"], true);
    let run = ann
        .ok("get_workflow_run_status", json!({"run_id": run["run_id"]}))
        .await;
    assert_eq!(
        each(&run["ready"], "resolved_prompt"),
        json!([format!("New x{FILLER}"), format!("Old x{FILLER}")])
    );
    rewrite("Renamed [[Words!]]").await;
    ann.fails("BAD_INPUT", "run_workflow", start).await;
}

#[tokio::test]
async fn large_prompts_are_bounded_and_lose_no_output() {
    let Bench {
        ann,
        database: _database,
        ..
    } = Bench::new().await;
    let first = ann.lens("First", "private").await;
    let large = ann.lens(&"[[Text]]".repeat(6), "private").await;
    let too_large = ann.lens(&"[[Text]]".repeat(11), "private").await;
    let mut steps = vec![
        json!({"name": "a", "lens_id": first}),
        step_after("a", "huge", &too_large),
    ];
    steps.extend(["b", "c", "d"].map(|name| step_after("a", name, &large)));
    let run = ann
        .ok(
            "run_workflow",
            json!({"workflow_id": ann.workflow(steps.into(), "private").await}),
        )
        .await;
    let next = ann.submit(&run, "a", &"x".repeat(100_000)).await;
    assert!(
        next["steps"][1]["blocked_by"]
            .as_str()
            .unwrap()
            .contains("1 MiB")
    );
    assert_eq!(each(&next["ready"], "step"), json!(["b", "c"]));
    assert_eq!(
        each(&ann.submit(&run, "b", "B").await["ready"], "step"),
        json!(["c", "d"])
    );
}

#[tokio::test]
async fn the_owners_own_id_is_accepted_although_it_is_not_published() {
    let bench = Bench::new().await;
    let lens = bench.ann.lens("Step", "private").await;
    let owner = bench.ann.ok("get_lens", json!({"lens_id": lens})).await["lenser_id"].take();
    let steps = json!([{"name": "a", "lens_id": lens}]);
    let new = json!({"title": "W", "steps": steps, "lenser_id": owner});
    assert_eq!(
        bench.ann.ok("create_workflow", new).await["lenser_id"],
        owner
    );

    let tools = bench.server.tools().await;
    let tool = tools.iter().find(|tool| tool["name"] == "create_workflow");
    assert!(tool.unwrap()["inputSchema"]["properties"]["lenser_id"].is_null());

    let page = bench
        .ann
        .ok("list_workflows", json!({"fields": ["title"]}))
        .await;
    assert_eq!(
        (&page["items"], &page["total"]),
        (&json!([{"title": "W"}]), &json!(1))
    );
}
