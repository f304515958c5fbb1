use toolrack::prelude::*;

use crate::{
    Battle,
    model::{
        Id,
        battle::{BattleStatus, BattleSummary, BattleType},
    },
    store::battles::BattleFilter,
};

/// Lists your battles and those that others share, newest first.
#[mcp_tool(
    domain = "battle",
    read_only,
    open_world = false,
    fields,
    example("What can I vote on?", status = "voting", fields = ["battle_id", "title"])
)]
async fn list_battles(
    battle: &Battle,
    caller: &Caller,
    /// Only battles with this status.
    status: Option<BattleStatus>,
    /// Only battles of this type.
    battle_type: Option<BattleType>,
    /// Only battles that this user created.
    creator_lenser_id: Option<Id>,
    #[arg(flatten)] paging: Paging,
) -> Result<Page<BattleSummary>, ToolError> {
    let filter = BattleFilter {
        status,
        battle_type,
        creator_lenser_id,
    };
    battle.store.list_battles(caller, filter, paging).await
}
