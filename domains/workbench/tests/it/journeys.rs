//! A lens, a battle and a workflow from start to finish, over HTTP with two API keys.

use serde_json::json;
use toolrack::Server;

use crate::{harness::*, scratch::Scratch};

async fn users(database: &Scratch) -> [User; 3] {
    let router = Server::builder()
        .without_environment()
        .setting("WORKBENCH_DATABASE_URL", &database.url)
        .setting(
            "MCP_API_KEYS",
            "ann:ann-0123456789abcdef,bob:bob-0123456789abcdef",
        )
        .setting("MCP_PUBLIC_DOMAINS", "lens")
        .router()
        .await
        .unwrap();
    [
        Some("ann-0123456789abcdef"),
        Some("bob-0123456789abcdef"),
        None,
    ]
    .map(|key| User::Http(router.clone(), key))
}

#[tokio::test]
async fn a_lens_is_written_shared_forked_and_deleted() {
    let database = Scratch::new().await;
    let [ann, bob, stranger] = users(&database).await;
    let body = format!("Review this [[Language]] code: [[Code]] [[Focus!]]{FILLER}");
    let lens = ann
        .ok(
            "create_lens",
            json!({"title": "Code review", "template_body": body}),
        )
        .await;
    assert_eq!(lens["visibility"], "private");
    assert_eq!(
        each(&lens["params"], "label"),
        json!(["Language", "Code", "Focus"])
    );
    let id = json!({"lens_id": lens["lens_id"]});
    let with = |more| merged(id.clone(), more);
    bob.fails("NOT_FOUND", "get_lens", id.clone()).await;

    let body = format!("Audit [[Code]]{FILLER}");
    let second = ann
        .ok("update_lens", with(json!({"template_body": body})))
        .await;
    assert_eq!(second["semver"], "2.0.0");
    ann.ok("set_lens_visibility", with(json!({"visibility": "public"})))
        .await;

    let values = json!({"language": "Rust", "CODE": "fn f() {}"});
    let run = bob
        .ok("run_lens", with(json!({"param_values": values})))
        .await;
    assert_eq!(run["resolved_prompt"], format!("Audit fn f() {{}}{FILLER}"));
    let old = with(json!({"param_values": values, "version_id": lens["head_version_id"]}));
    stranger.fails("NOT_FOUND", "run_lens", old.clone()).await;
    assert_eq!(
        ann.ok("run_lens", old).await["resolved_prompt"],
        format!("Review this Rust code: fn f() {{}} {FILLER}")
    );

    let source = json!({"source_lens_id": lens["lens_id"]});
    stranger
        .call("fork_lens", source.clone())
        .await
        .unwrap_err();
    let fork = bob.ok("fork_lens", source).await;
    assert_eq!(fork["parent_lens_id"], lens["lens_id"]);
    assert_eq!(fork["visibility"], "private");
    assert_ne!(fork["lenser_id"], lens["lenser_id"]);

    ann.fails("CONFIRMATION_REQUIRED", "delete_lens", id.clone())
        .await;
    ann.ok("delete_lens", with(json!({"confirm": true}))).await;
    assert_eq!(
        ann.ok("list_lenses", json!({"include_archived": true}))
            .await["total"],
        0
    );
    let left = bob.ok("search_lenses", json!({"query": "AUDIT"})).await;
    assert_eq!(each(&left["items"], "lens_id"), json!([fork["lens_id"]]));
}

#[tokio::test]
async fn a_battle_is_joined_answered_voted_on_and_published() {
    let database = Scratch::new().await;
    let [ann, bob, _] = users(&database).await;
    let battle = json!({"title": "Haiku", "task_prompt": "Write one.", "visibility": "community", "battle_type": "human_vs_ai", "judging_mode": "community_vote"});
    let battle = &ann.ok("create_battle", battle).await["battle_id"];
    let with = |more| merged(json!({"battle_id": battle}), more);
    let model = with(
        json!({"display_name": "Model", "contender_type": "ai_model", "contender_ref_id": NO_SUCH_ID}),
    );
    let model = &ann.ok("add_battle_contender", model).await["contender_id"];
    ann.advance(battle, "open").await;
    let human = with(json!({"display_name": "Bob", "contender_type": "human"}));
    let human = &bob.ok("add_battle_contender", human).await["contender_id"];

    ann.answer(battle, model, "Rain").await;
    bob.answer(battle, human, "Snow").await;
    let seen = ann.ok("get_battle", with(json!({}))).await;
    assert_eq!(
        each(&seen["contenders"], "content_text"),
        json!(["Rain", null])
    );
    ann.advance(battle, "voting").await;
    let seen = ann.ok("get_battle", with(json!({}))).await;
    assert_eq!(
        each(&seen["contenders"], "content_text"),
        json!(["Rain", "Snow"])
    );

    for voter in [&ann, &bob] {
        voter
            .ok("submit_battle_vote", with(json!({"contender_id": human})))
            .await;
    }
    bob.fails(
        "FORBIDDEN",
        "finalize_battle",
        with(json!({"confirm": true})),
    )
    .await;
    ann.fails("CONFIRMATION_REQUIRED", "finalize_battle", with(json!({})))
        .await;
    ann.ok("finalize_battle", with(json!({"confirm": true})))
        .await;
    ann.advance(battle, "published").await;

    let score = bob.ok("get_battle_score", with(json!({}))).await;
    assert_eq!(&score["winner_contender_id"], human);
    assert_eq!(score["decided_by"], "votes");
    assert_eq!(each(&score["standings"], "votes"), json!([2, 0]));
    let history = bob
        .ok("get_battle_history", json!({"status": "published"}))
        .await;
    assert_eq!(each(&history["items"], "battle_id"), json!([battle]));
}

#[tokio::test]
async fn a_three_step_workflow_fails_is_retried_and_completes() {
    let database = Scratch::new().await;
    let [ann, bob, _] = users(&database).await;
    let outline = ann.lens("Outline [[Topic]]", "public").await;
    let draft = ann.lens("Draft [[Text]] for [[Reader]]", "public").await;
    let edit = ann.lens("Edit [[Text]] in a [[Tone]] tone", "public").await;
    let steps = json!([
        {"name": "edit", "lens_id": edit, "params": [{"label": "text", "from_step": "Draft"}, {"label": "Tone", "value": "dry"}]},
        {"name": "outline", "lens_id": outline, "params": [{"label": "Topic", "from_input": "subject"}]},
        step_after("outline", "draft", &draft),
    ]);
    let id = json!({"workflow_id": ann.workflow(steps, "public").await});
    let workflow = bob.ok("get_workflow", id.clone()).await;
    assert_eq!(
        each(&workflow["inputs"], "name"),
        json!(["Reader", "subject"])
    );

    let inputs = json!({"inputs": {"Subject": "tides", "reader": "sailors"}});
    let run = bob.ok("run_workflow", merged(id, inputs)).await;
    assert_eq!(
        each(&run["ready"], "resolved_prompt"),
        json!([format!("Outline tides{FILLER}")])
    );
    ann.ok(
        "update_lens",
        json!({"lens_id": draft, "template_body": format!("Changed{FILLER}")}),
    )
    .await;
    let next = bob.submit(&run, "outline", "1. Moon").await;
    assert_eq!(
        each(&next["ready"], "resolved_prompt"),
        json!([format!("Draft 1. Moon for sailors{FILLER}")])
    );

    let failure = json!({"run_id": run["run_id"], "step": "draft", "error": "Out of ideas"});
    assert_eq!(
        bob.ok("submit_workflow_step", failure).await["status"],
        "failed"
    );
    let retry = bob
        .ok("retry_workflow", json!({"run_id": run["run_id"]}))
        .await;
    assert_eq!(retry["parent_run_id"], run["run_id"]);
    assert_eq!(retry["ready"], next["ready"]);
    let last = bob.submit(&retry, "draft", "The moon pulls.").await;
    assert_eq!(
        each(&last["ready"], "resolved_prompt"),
        json!([format!("Edit The moon pulls. in a dry tone{FILLER}")])
    );
    assert_eq!(
        bob.submit(&retry, "edit", "It pulls.").await["status"],
        "completed"
    );

    let summary = bob
        .ok("summarize_workflow", json!({"run_id": retry["run_id"]}))
        .await;
    assert_eq!(summary["completed_steps"], 3);
    assert_eq!(each(&summary["outputs"], "output"), json!(["It pulls."]));
    let logs = bob
        .ok("get_workflow_run_logs", json!({"run_id": run["run_id"]}))
        .await;
    assert_eq!(
        each(&logs["node_results"], "status"),
        json!(["pending", "completed", "failed"])
    );
    assert_eq!(logs["node_results"][2]["error"], "Out of ideas");
}
