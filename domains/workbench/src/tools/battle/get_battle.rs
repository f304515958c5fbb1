use toolrack::prelude::*;

use crate::{
    Battle,
    model::{Id, battle::BattleDetails},
};

/// Gets a battle with its task, its contenders and their answers. Other users' answers are hidden
/// until voting opens.
#[mcp_tool(domain = "battle", read_only, open_world = false)]
async fn get_battle(
    battle: &Battle,
    caller: &Caller,
    /// The battle's id.
    battle_id: Id,
) -> Result<Json<BattleDetails>, ToolError> {
    battle.store.get_battle(caller, battle_id).await.map(Json)
}
