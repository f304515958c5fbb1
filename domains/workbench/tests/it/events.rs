use serde_json::{Value, json};
use toolrack::testing::TestSubscription;

use crate::harness::*;

async fn subscribe(user: &User, event: &str) -> TestSubscription {
    let User::Memory(client) = user else {
        unreachable!("the bench's users are in memory");
    };
    client.subscribe(event, json!({})).await
}

#[tokio::test]
async fn only_its_creator_hears_that_a_battle_has_finished_by_either_tool() {
    let Bench {
        ann,
        bob,
        database: _database,
        ..
    } = Bench::new().await;
    let mut anns = subscribe(&ann, "battle.finished").await;
    let mut bobs = subscribe(&bob, "battle.finished").await;
    for is_finalized in [true, false] {
        let options = json!({"visibility": "public", "judging_mode": "community_vote"});
        let [battle, winner, _] = ann.voting_battle(options).await;
        let vote = json!({"battle_id": battle, "contender_id": winner});
        bob.ok("submit_battle_vote", vote).await;
        if is_finalized {
            let finalize = json!({"battle_id": battle, "confirm": true});
            ann.ok("finalize_battle", finalize).await;
        } else {
            ann.advance(&battle, "scoring").await;
            ann.advance(&battle, "closed").await;
        }
        let expected = json!({"battle_id": battle, "winner_contender_id": winner});
        assert_eq!(anns.received().await, [expected]);
    }
    assert_eq!(bobs.received().await, [] as [Value; 0]);
}

#[tokio::test]
async fn a_run_says_which_steps_wait_until_it_is_completed() {
    let Bench {
        ann,
        database: _database,
        ..
    } = Bench::new().await;
    let mut waiting = subscribe(&ann, "workflow.waiting").await;
    let first = ann.lens("Begin", "private").await;
    let second = ann.lens("Use [[Text]]", "private").await;
    let steps = json!([{"name": "a", "lens_id": first}, step_after("a", "b", &second)]);
    let workflow = ann.workflow(steps, "private").await;
    let run = &ann
        .ok("run_workflow", json!({"workflow_id": workflow}))
        .await;
    ann.submit(run, "a", "one").await;
    ann.submit(run, "b", "two").await;
    let expected = ["a", "b"]
        .map(|it| json!({"run_id": run["run_id"], "workflow_id": workflow, "steps": [it]}));
    assert_eq!(waiting.received().await, expected);
}
