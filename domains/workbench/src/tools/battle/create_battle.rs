use toolrack::prelude::*;

use crate::{
    Battle,
    model::{
        Visibility,
        battle::{BattleSummary, BattleType, JudgingMode},
    },
    store::battles::NewBattle,
};

/// Creates a battle as a draft. For other users to join or vote, make it community or public: that
/// cannot be changed later.
#[mcp_tool(
    domain = "battle",
    scope = "battle:write",
    destructive = false,
    open_world = false,
    example(
        "Let the team vote on a slogan",
        title = "Slogan",
        task_prompt = "Write a slogan for tea.",
        judging_mode = "community_vote",
        visibility = "community"
    )
)]
async fn create_battle(
    battle: &Battle,
    caller: &Caller,
    /// A name for the battle.
    #[arg(min_len = 1, max_len = 200)]
    title: String,
    /// The task that every contender answers.
    #[arg(min_len = 1, max_len = 32_000)]
    task_prompt: String,
    /// Who competes. Other users can join any type but ai_vs_ai.
    #[arg(default = BattleType::AiVsAi)]
    battle_type: BattleType,
    /// With ai_judge you score each answer. With community_vote each user has one vote.
    #[arg(default = JudgingMode::AiJudge)]
    judging_mode: JudgingMode,
    /// How many slots there are.
    #[arg(min = 2, max = 26, default = 2)]
    max_contenders: u8,
    /// The name of the judging model, for the record.
    #[arg(max_len = 200)]
    ai_judge_model_key: Option<String>,
    /// Who can read it: you (private), your organisation (community) or anyone (public).
    #[arg(default = Visibility::Private)]
    visibility: Visibility,
) -> Result<Json<BattleSummary>, ToolError> {
    let new = NewBattle {
        title,
        task_prompt,
        battle_type,
        judging_mode,
        max_contenders,
        ai_judge_model_key,
        visibility,
    };
    battle.store.create_battle(caller, new).await.map(Json)
}
