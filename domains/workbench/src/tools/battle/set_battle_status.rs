use toolrack::prelude::*;

use crate::{
    Battle,
    events::announce_finish,
    model::{
        Id,
        battle::{BattleStatus, BattleSummary},
        confirmed,
    },
};

/// Moves a battle of yours one step along draft, open, executing (which can be skipped), voting,
/// scoring, closed, published; or archives it. Closing picks the winner. Publishing does not change
/// who can read it.
#[mcp_tool(
    domain = "battle",
    scope = "battle:write",
    destructive,
    open_world = false
)]
async fn set_battle_status(
    battle: &Battle,
    ctx: &Ctx,
    /// The battle's id.
    battle_id: Id,
    /// The new status.
    status: BattleStatus,
    /// Must be true for closed and archived. Ask the user first.
    #[arg(default = false)]
    confirm: bool,
) -> Result<Json<BattleSummary>, ToolError> {
    if matches!(status, BattleStatus::Closed | BattleStatus::Archived) {
        confirmed(confirm, "Closing or archiving a battle")?;
    }
    let summary = battle
        .store
        .set_battle_status(ctx.caller(), battle_id, status)
        .await?;
    if status == BattleStatus::Closed {
        announce_finish(ctx, battle_id, summary.winner_contender_id).await;
    }
    Ok(Json(summary))
}
