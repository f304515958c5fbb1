use toolrack::prelude::*;

use crate::{
    Battle,
    model::{Id, battle::Contender},
};

/// Submits a contender's answer while the battle is open or executing. Another answer replaces it,
/// and counts as submitted then.
#[mcp_tool(
    domain = "battle",
    scope = "battle:write",
    destructive,
    idempotent,
    open_world = false
)]
async fn submit_battle_run(
    battle: &Battle,
    caller: &Caller,
    /// The battle's id.
    battle_id: Id,
    /// The contender that answers.
    contender_id: Id,
    /// The answer.
    #[arg(min_len = 1, max_len = 100_000)]
    content_text: String,
) -> Result<Json<Contender>, ToolError> {
    battle
        .store
        .submit_answer(caller, battle_id, contender_id, &content_text)
        .await
        .map(Json)
}
