use serde_json::{Value, json};
use toolrack::{Caller, Server};

use crate::harness::*;

/// Asserts that each call answers for `hidden` just as it does for an id that never was.
async fn assert_hidden(
    user: &User,
    hidden: &Value,
    calls: impl Fn(&str) -> Vec<(&'static str, Value)>,
) {
    let hidden = hidden.as_str().unwrap();
    for ((tool, real), (_, imagined)) in calls(hidden).into_iter().zip(calls(NO_SUCH_ID)) {
        let real = user.fails("NOT_FOUND", tool, real).await;
        assert_eq!(
            real.replace(hidden, NO_SUCH_ID),
            user.fails("NOT_FOUND", tool, imagined).await
        );
    }
}

fn lens_changes(id: &str) -> Vec<(&'static str, Value)> {
    vec![
        (
            "update_lens",
            json!({"lens_id": id, "template_body": FILLER}),
        ),
        (
            "set_lens_visibility",
            json!({"lens_id": id, "visibility": "public"}),
        ),
        ("archive_lens", json!({"lens_id": id})),
        ("delete_lens", json!({"lens_id": id, "confirm": true})),
    ]
}

fn lens_calls(id: &str) -> Vec<(&'static str, Value)> {
    let mut calls = vec![
        (
            "get_lens_version",
            json!({"lens_id": id, "semver": "1.0.0"}),
        ),
        ("validate_lens_params", json!({"lens_id": id, "values": {}})),
        ("fork_lens", json!({"source_lens_id": id})),
        (
            "create_workflow",
            json!({"title": "W", "steps": [{"name": "a", "lens_id": id}]}),
        ),
    ];
    calls.extend(
        [
            "get_lens",
            "run_lens",
            "list_lens_versions",
            "extract_lens_params",
        ]
        .map(|tool| (tool, json!({"lens_id": id}))),
    );
    calls.extend(lens_changes(id));
    calls
}

#[tokio::test]
async fn a_private_or_deleted_lens_is_not_found_by_any_path() {
    let Bench {
        ann,
        bob,
        database: _database,
        ..
    } = Bench::new().await;
    let secret = ann.lens("Secret", "private").await;
    let deleted = ann.lens("Secret", "public").await;
    ann.ok("delete_lens", json!({"lens_id": deleted, "confirm": true}))
        .await;
    assert_hidden(&bob, &secret, lens_calls).await;
    assert_hidden(&bob, &deleted, lens_calls).await;
    assert_hidden(&ann, &deleted, lens_calls).await;

    let secret = ann.ok("get_lens", json!({"lens_id": secret})).await;
    // An offset past the end makes the store count separately.
    for offset in [0, 5] {
        for (tool, filter) in [
            ("list_lenses", json!({"include_archived": true})),
            ("list_lenses", json!({"visibility": "private"})),
            ("list_lenses", json!({"lenser_id": secret["lenser_id"]})),
            ("search_lenses", json!({"query": "secret"})),
            (
                "search_lenses",
                json!({"query": "secret", "visibility": "private"}),
            ),
        ] {
            assert_eq!(
                bob.ok(tool, merged(filter, json!({"offset": offset})))
                    .await["total"],
                0
            );
        }
    }
    assert_eq!(
        bob.ok("find_and_run_lens", json!({"query": "secret"}))
            .await["status"],
        "no_match"
    );

    let own = bob.lens("Mine", "private").await;
    assert_hidden(&bob, &secret["head_version_id"], |version| {
        let through_own = json!({"lens_id": own, "version_id": version});
        let step = merged(through_own.clone(), json!({"name": "a"}));
        vec![
            ("run_lens", through_own.clone()),
            ("get_lens_version", through_own),
            ("create_workflow", json!({"title": "W", "steps": [step]})),
        ]
    })
    .await;
}

#[tokio::test]
async fn a_shared_lens_can_be_read_but_not_changed() {
    let bench = Bench::new().await;
    let public = bench.ann.lens("Public", "public").await;
    let community = bench.ann.lens("Community", "community").await;
    for (tool, arguments) in lens_changes(public.as_str().unwrap()) {
        bench.bob.fails("FORBIDDEN", tool, arguments).await;
    }
    let listed = bench.bob.ok("list_lenses", json!({})).await;
    assert_eq!(
        each(&listed["items"], "lens_id"),
        json!([community, public])
    );
    assert!(!listed.to_string().contains("ann"));
    let listed = bench.anonymous().await.ok("list_lenses", json!({})).await;
    assert_eq!(each(&listed["items"], "lens_id"), json!([public]));
    bench
        .anonymous()
        .await
        .fails("NOT_FOUND", "get_lens", json!({"lens_id": community}))
        .await;
}

#[tokio::test]
async fn a_fork_names_its_parent_only_to_those_who_can_read_it() {
    let Bench {
        ann,
        bob,
        database: _database,
        ..
    } = Bench::new().await;
    let parent = ann.lens("Parent", "private").await;
    let fork = ann
        .ok(
            "fork_lens",
            json!({"source_lens_id": parent, "visibility": "public"}),
        )
        .await;
    assert_eq!(fork["parent_lens_id"], parent);
    let seen = bob
        .ok("get_lens", json!({"lens_id": fork["lens_id"]}))
        .await;
    assert!(!seen.to_string().contains(parent.as_str().unwrap()));
}

#[tokio::test]
async fn a_private_battle_is_not_found_by_any_path() {
    let bench = Bench::new().await;
    let [battle, contender, _] = bench.ann.voting_battle(json!({})).await;
    assert_hidden(&bench.bob, &battle, |id| {
        [
            ("get_battle", json!({})),
            ("get_battle_score", json!({})),
            (
                "add_battle_contender",
                json!({"display_name": "B", "contender_type": "human"}),
            ),
            (
                "submit_battle_run",
                json!({"contender_id": contender, "content_text": "x"}),
            ),
            ("submit_battle_vote", json!({"contender_id": contender})),
            ("set_battle_status", json!({"status": "scoring"})),
            ("finalize_battle", json!({"confirm": true})),
        ]
        .map(|(tool, more)| (tool, merged(json!({"battle_id": id}), more)))
        .into()
    })
    .await;

    let [own, ..] = bench.bob.open_battle(json!({})).await;
    assert_hidden(&bench.bob, &contender, |id| {
        vec![(
            "submit_battle_run",
            json!({"battle_id": own, "contender_id": id, "content_text": "x"}),
        )]
    })
    .await;

    let history = bench.ann.ok("get_battle_history", json!({})).await;
    let ann = &history["items"][0]["creator_lenser_id"];
    for user in [&bench.bob, &bench.anonymous().await] {
        assert_eq!(
            user.ok("list_battles", json!({"creator_lenser_id": ann}))
                .await["total"],
            0
        );
        assert_eq!(
            user.ok("get_battle_history", json!({"lenser_id": ann, "offset": 1}))
                .await["total"],
            0
        );
    }
    bench
        .anonymous()
        .await
        .fails("MISSING_LENSER", "get_battle_history", json!({}))
        .await;
}

#[tokio::test]
async fn private_workflows_and_all_runs_are_not_found_by_any_path() {
    let bench = Bench::new().await;
    let Bench { ann, bob, .. } = &bench;
    let lens = ann.lens("Step", "public").await;
    let steps = json!([{"name": "a", "lens_id": lens}]);
    let private = ann.workflow(steps.clone(), "private").await;
    assert_hidden(bob, &private, |id| {
        let workflow = json!({"workflow_id": id});
        vec![
            ("get_workflow", workflow.clone()),
            ("run_workflow", workflow),
            (
                "update_workflow",
                json!({"workflow_id": id, "title": "Mine"}),
            ),
            (
                "delete_workflow",
                json!({"workflow_id": id, "confirm": true}),
            ),
            (
                "delete_workflow_runs",
                json!({"workflow_id": id, "confirm": true}),
            ),
            ("run_lens", json!({"lens_id": lens, "workflow_id": id})),
        ]
    })
    .await;

    let unlisted = json!({"workflow_id": ann.workflow(steps.clone(), "unlisted").await});
    assert_eq!(
        bob.ok("list_workflows", json!({"visibility": "unlisted"}))
            .await["total"],
        0
    );
    assert_eq!(ann.ok("list_workflows", json!({})).await["total"], 2);
    bench
        .anonymous()
        .await
        .fails("NOT_FOUND", "get_workflow", unlisted.clone())
        .await;
    let owner = bob.ok("get_workflow", unlisted.clone()).await["lenser_id"].take();
    bob.fails(
        "FORBIDDEN",
        "create_workflow",
        json!({"title": "W", "steps": steps, "lenser_id": owner}),
    )
    .await;

    let keyed = merged(unlisted, json!({"idempotency_key": "k"}));
    let run = bob.ok("run_workflow", keyed.clone()).await;
    assert_ne!(ann.ok("run_workflow", keyed).await["run_id"], run["run_id"]);
    assert_hidden(ann, &run["run_id"], |id| {
        let tools = [
            "get_workflow_run_status",
            "get_workflow_run_logs",
            "summarize_workflow",
            "retry_workflow",
        ];
        let mut calls = Vec::from(tools.map(|tool| (tool, json!({"run_id": id}))));
        calls.push((
            "submit_workflow_step",
            json!({"run_id": id, "step": "a", "output": "x"}),
        ));
        calls
    })
    .await;
}

#[tokio::test]
async fn a_pinned_lens_that_is_withdrawn_is_hidden_from_the_run() {
    for (tool, how) in [
        ("set_lens_visibility", json!({"visibility": "private"})),
        ("delete_lens", json!({"confirm": true})),
    ] {
        let Bench {
            ann,
            bob,
            database: _database,
            ..
        } = Bench::new().await;
        let first = ann.lens("First", "public").await;
        let second = ann.lens("Withdrawn [[Text]]", "public").await;
        let steps = json!([{"name": "a", "lens_id": first}, step_after("a", "b", &second)]);
        let workflow = json!({"workflow_id": ann.workflow(steps, "public").await});
        let run = bob.ok("run_workflow", workflow.clone()).await;
        let id = json!({"run_id": run["run_id"]});
        ann.ok(tool, merged(json!({"lens_id": second}), how)).await;

        let blocked = bob.submit(&run, "a", "kept").await;
        assert_eq!(
            each(&blocked["steps"], "status"),
            json!(["completed", "ready"])
        );
        assert!(
            blocked["steps"][1]["blocked_by"]
                .as_str()
                .unwrap()
                .starts_with("NOT_FOUND")
        );
        let seen = json!([
            blocked,
            bob.ok("get_workflow", workflow.clone()).await,
            bob.fails("NOT_FOUND", "run_workflow", workflow).await,
            bob.ok("get_workflow_run_status", id.clone()).await,
            bob.ok(
                "submit_workflow_step",
                merged(id.clone(), json!({"step": "b", "error": "Blocked"}))
            )
            .await,
            bob.ok("get_workflow_run_logs", id.clone()).await,
            bob.fails("NOT_FOUND", "retry_workflow", id).await,
        ])
        .to_string();
        for secret in ["Withdrawn", "Text", second.as_str().unwrap()] {
            assert!(!seen.contains(secret), "{secret} in {seen}");
        }
    }
}

#[tokio::test]
async fn every_tool_that_writes_needs_its_scope() {
    let bench = Bench::new().await;
    let lens = bench.ann.lens("Step", "public").await;
    let workflow = bench
        .ann
        .workflow(json!([{"name": "a", "lens_id": lens}]), "public")
        .await;
    let tools = bench.server.tools().await;
    assert_eq!(tools.len(), 37);
    let writers = tools
        .iter()
        .filter(|tool| tool["annotations"]["readOnlyHint"] != true);
    let unscoped = User::Memory(bench.server.as_caller(Caller::user("ann")));
    for user in [unscoped, bench.anonymous().await] {
        for name in writers.clone().map(|tool| tool["name"].as_str().unwrap()) {
            // Only `run_lens` takes these, but scopes are checked before arguments.
            let error = user
                .call(name, json!({"lens_id": lens, "workflow_id": workflow}))
                .await
                .unwrap_err();
            assert!(
                error.contains(":write")
                    || error.starts_with("HTTP 401")
                    || error.starts_with("HTTP 403"),
                "{name}: {error}"
            );
        }
    }
}

/// An OAuth client asks for more scopes only when a challenge names them.
#[tokio::test]
async fn run_lens_challenges_for_the_scope_that_a_workflow_needs() {
    let bench = Bench::new().await;
    let lens = bench.ann.lens("Step", "public").await;
    let steps = json!([{"name": "a", "lens_id": lens}]);
    let workflow = bench.ann.workflow(steps, "public").await;
    let server = Server::builder()
        .without_environment()
        .setting("WORKBENCH_DATABASE_URL", &bench.database.url)
        .setting("MCP_API_KEYS", "cy:0123456789abcdef:lens:write");
    let cy = User::Http(server.router().await.unwrap(), Some("0123456789abcdef"));
    cy.ok("run_lens", json!({"lens_id": lens})).await;
    let both = json!({"lens_id": lens, "workflow_id": workflow});
    let challenge = cy.fails("HTTP 403", "run_lens", both).await;
    assert!(
        challenge.contains("insufficient_scope") && challenge.contains("workflow:write"),
        "{challenge}"
    );
}
