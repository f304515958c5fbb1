use toolrack::prelude::*;

use crate::{
    Battle,
    model::{Id, ranking::Scoreboard},
    store::judging::Ballot,
};

/// Judges a battle once voting opens. Under community_vote it casts your one vote, and voting again
/// moves it. Under ai_judge the creator calls it for each answer, with `score` and `reasons`.
#[mcp_tool(
    domain = "battle",
    scope = "battle:write",
    destructive,
    idempotent,
    open_world = false,
    example(
        "Judge this answer",
        battle_id = "3f2a9c1e-7b4d-4e08-9a55-c61d20e8b7f3",
        contender_id = "8d61e0b2-45c9-4f7a-b3e1-09a7d5c4f126",
        score = 8,
        reasons = "Clear."
    )
)]
async fn submit_battle_vote(
    battle: &Battle,
    caller: &Caller,
    /// The battle's id.
    battle_id: Id,
    /// The contender to vote for, or to score.
    contender_id: Id,
    /// Under ai_judge: the answer's score.
    #[arg(min = 0, max = 10)]
    score: Option<f64>,
    /// Under ai_judge: why it has that score.
    #[arg(max_len = 4_000)]
    reasons: Option<String>,
) -> Result<Json<Scoreboard>, ToolError> {
    let ballot = Ballot {
        contender_id,
        score,
        reasons,
    };
    battle.store.vote(caller, battle_id, ballot).await.map(Json)
}
