use toolrack::prelude::*;

use crate::{
    Battle,
    events::announce_finish,
    model::{Id, confirmed, ranking::Scoreboard},
};

/// Closes a battle of yours that is in voting or scoring, and picks the winner by score or votes. A
/// tie goes to the earliest answer.
#[mcp_tool(domain = "battle", scope = "battle:write", destructive, open_world = false, allow = ["verb"])]
async fn finalize_battle(
    battle: &Battle,
    ctx: &Ctx,
    /// The battle's id.
    battle_id: Id,
    /// Must be true. Ask the user first.
    #[arg(default = false)]
    confirm: bool,
) -> Result<Json<Scoreboard>, ToolError> {
    confirmed(confirm, "Finalizing a battle")?;
    let scoreboard = battle
        .store
        .finalize_battle(ctx.caller(), battle_id)
        .await?;
    announce_finish(ctx, battle_id, scoreboard.winner_contender_id).await;
    Ok(Json(scoreboard))
}
