use toolrack::prelude::*;

use crate::{
    Battle,
    model::{Id, ranking::Scoreboard},
};

/// Gets a battle's votes and scores, best contender first, and its winner once it is closed.
#[mcp_tool(domain = "battle", read_only, open_world = false)]
async fn get_battle_score(
    battle: &Battle,
    caller: &Caller,
    /// The battle's id.
    battle_id: Id,
) -> Result<Json<Scoreboard>, ToolError> {
    battle.store.battle_score(caller, battle_id).await.map(Json)
}
