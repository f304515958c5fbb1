use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn statuses_change_only_along_the_allowed_path() {
    let Bench { ann, database, .. } = Bench::new().await;
    let [battle, ..] = ann
        .voting_battle(json!({"judging_mode": "community_vote"}))
        .await;
    let path = [
        "draft",
        "open",
        "executing",
        "voting",
        "scoring",
        "closed",
        "published",
        "archived",
    ];
    for (position, from) in path.into_iter().enumerate() {
        for to in path {
            database
                .sql(&format!("UPDATE battles SET status = '{from}'"))
                .await;
            let allowed = path.get(position + 1) == Some(&to)
                || (from, to) == ("open", "voting")
                || (to == "archived" && from != to);
            if allowed {
                assert_eq!(ann.advance(&battle, to).await["status"], to);
            } else {
                ann.fails(
                    "INVALID_TRANSITION",
                    "set_battle_status",
                    json!({"battle_id": battle, "status": to, "confirm": true}),
                )
                .await;
            }
        }
    }
    for status in ["closed", "archived"] {
        ann.fails(
            "CONFIRMATION_REQUIRED",
            "set_battle_status",
            json!({"battle_id": battle, "status": status}),
        )
        .await;
    }
}

#[tokio::test]
async fn a_judge_scores_every_answer() {
    let Bench {
        ann,
        bob,
        database: _database,
        ..
    } = Bench::new().await;
    let [battle, a, b] = ann.voting_battle(json!({"visibility": "public"})).await;
    let score = |contender, score: f64| json!({"battle_id": battle, "contender_id": contender, "score": score, "reasons": "Vivid"});
    let finalize = json!({"battle_id": battle, "confirm": true});
    bob.fails("FORBIDDEN", "submit_battle_vote", score(&a, 1.0))
        .await;
    ann.fails("INVALID_ARGUMENTS", "submit_battle_vote", score(&a, 10.5))
        .await;
    ann.fails(
        "BAD_INPUT",
        "submit_battle_vote",
        json!({"battle_id": battle, "contender_id": a, "score": 5}),
    )
    .await;
    ann.ok("submit_battle_vote", score(&b, 0.0)).await;
    ann.fails("INVALID_TRANSITION", "finalize_battle", finalize.clone())
        .await;

    ann.advance(&battle, "scoring").await;
    ann.ok("submit_battle_vote", score(&a, 7.5)).await;
    ann.ok("submit_battle_vote", score(&b, 7.0)).await;
    assert_eq!(
        ann.advance(&battle, "closed").await["winner_contender_id"],
        a
    );
    let board = bob
        .ok("get_battle_score", json!({"battle_id": battle}))
        .await;
    assert_eq!(each(&board["standings"], "score"), json!([7.5, 7.0]));
    assert_eq!(board["decided_by"], "score");
    ann.fails("INVALID_TRANSITION", "submit_battle_vote", score(&b, 10.0))
        .await;
    ann.fails("INVALID_TRANSITION", "finalize_battle", finalize)
        .await;
}

#[tokio::test]
async fn a_caller_has_one_vote_and_a_tie_goes_to_the_earliest_answer() {
    let Bench {
        ann,
        bob,
        database: _database,
        ..
    } = Bench::new().await;
    let [battle, a, b] = ann
        .voting_battle(json!({"visibility": "public", "judging_mode": "community_vote"}))
        .await;
    let vote = |contender| json!({"battle_id": battle, "contender_id": contender});
    for (voter, contender) in [(&ann, &a), (&bob, &a), (&bob, &b), (&bob, &b)] {
        voter.ok("submit_battle_vote", vote(contender)).await;
    }
    bob.fails(
        "BAD_INPUT",
        "submit_battle_vote",
        merged(vote(&a), json!({"score": 9})),
    )
    .await;
    let board = ann
        .ok(
            "finalize_battle",
            json!({"battle_id": battle, "confirm": true}),
        )
        .await;
    assert_eq!(each(&board["standings"], "votes"), json!([1, 1]));
    assert_eq!(board["winner_contender_id"], b);
    assert_eq!(board["decided_by"], "earliest_submission");
}

#[tokio::test]
async fn a_contender_without_an_answer_cannot_win() {
    let Bench {
        ann,
        database: _database,
        ..
    } = Bench::new().await;
    let [battle, a, b] = ann
        .open_battle(json!({"judging_mode": "community_vote", "max_contenders": 3}))
        .await;
    let with = |more| merged(json!({"battle_id": battle}), more);
    let c = &ann
        .ok(
            "add_battle_contender",
            with(json!({"display_name": "C", "contender_type": "ai_agent"})),
        )
        .await["contender_id"];
    ann.answer(&battle, &b, "First try").await;
    ann.fails(
        "INVALID_TRANSITION",
        "set_battle_status",
        with(json!({"status": "voting"})),
    )
    .await;
    ann.answer(&battle, c, "Once").await;
    ann.answer(&battle, &b, "Second try").await;
    ann.answer(&battle, c, "Once").await;
    ann.advance(&battle, "voting").await;
    ann.fails(
        "INVALID_TRANSITION",
        "submit_battle_run",
        with(json!({"contender_id": a, "content_text": "Late"})),
    )
    .await;
    ann.fails(
        "BAD_INPUT",
        "submit_battle_vote",
        with(json!({"contender_id": a})),
    )
    .await;
    let board = ann
        .ok("finalize_battle", with(json!({"confirm": true})))
        .await;
    assert_eq!(each(&board["standings"], "slot"), json!(["C", "B", "A"]));
}

#[tokio::test]
async fn slots_fill_up() {
    let Bench {
        ann,
        database: _database,
        ..
    } = Bench::new().await;
    let [battle, ..] = ann.open_battle(json!({"max_contenders": 4})).await;
    let add = |more| {
        merged(
            json!({"battle_id": battle, "display_name": "M", "contender_type": "ai_model"}),
            more,
        )
    };
    for slot in ["A", "E"] {
        ann.fails(
            "BAD_INPUT",
            "add_battle_contender",
            add(json!({"slot": slot})),
        )
        .await;
    }
    assert_eq!(
        ann.ok("add_battle_contender", add(json!({"slot": "d"})))
            .await["slot"],
        "D"
    );
    assert_eq!(
        ann.ok("add_battle_contender", add(json!({}))).await["slot"],
        "C"
    );
    ann.fails("SLOTS_FULL", "add_battle_contender", add(json!({})))
        .await;
}

#[tokio::test]
async fn no_one_answers_or_joins_as_someone_else() {
    let Bench {
        ann,
        bob,
        database: _database,
        ..
    } = Bench::new().await;
    let bobs_id = &bob
        .ok("create_battle", json!({"title": "T", "task_prompt": "T"}))
        .await["creator_lenser_id"];
    let human = |battle, id| json!({"battle_id": battle, "display_name": "Bob", "contender_type": "human", "contender_ref_id": id});
    let [private, ..] = ann.open_battle(json!({"max_contenders": 4})).await;
    ann.fails(
        "BAD_INPUT",
        "add_battle_contender",
        human(&private, bobs_id),
    )
    .await;
    let [models_only, ..] = ann
        .open_battle(json!({"max_contenders": 4, "visibility": "public"}))
        .await;
    bob.fails(
        "FORBIDDEN",
        "add_battle_contender",
        human(&models_only, bobs_id),
    )
    .await;

    let [battle, model, _] = ann
        .open_battle(
            json!({"max_contenders": 4, "visibility": "public", "battle_type": "human_vs_ai"}),
        )
        .await;
    let someone = json!(NO_SUCH_ID);
    bob.fails(
        "FORBIDDEN",
        "add_battle_contender",
        human(&battle, &someone),
    )
    .await;
    let invited = &ann
        .ok("add_battle_contender", human(&battle, bobs_id))
        .await["contender_id"];
    bob.fails("BAD_INPUT", "add_battle_contender", human(&battle, bobs_id))
        .await;
    for (user, contender) in [(&ann, invited), (&bob, &model)] {
        user.fails(
            "FORBIDDEN",
            "submit_battle_run",
            json!({"battle_id": battle, "contender_id": contender, "content_text": "x"}),
        )
        .await;
    }
    assert_eq!(bob.ok("get_battle_history", json!({})).await["total"], 1);
    bob.answer(&battle, invited, "Mine").await;
    assert_eq!(bob.ok("get_battle_history", json!({})).await["total"], 2);
    let listed = bob
        .ok(
            "list_battles",
            json!({"battle_type": "human_vs_ai", "status": "open"}),
        )
        .await;
    assert_eq!(each(&listed["items"], "battle_id"), json!([battle]));
}

#[tokio::test]
async fn a_mode_that_cannot_be_judged_is_refused() {
    let Bench {
        ann,
        database: _database,
        ..
    } = Bench::new().await;
    for mode in ["rubric_score", "auto_score"] {
        ann.fails(
            "INVALID_ARGUMENTS",
            "create_battle",
            json!({"title": "T", "task_prompt": "T", "judging_mode": mode}),
        )
        .await;
    }
}
