use toolrack::prelude::*;

use crate::{
    Battle,
    model::{
        Id,
        battle::{BattleStatus, BattleSummary},
    },
};

/// Lists the battles that a user created or answered in, of those you can read, newest first.
#[mcp_tool(domain = "battle", read_only, open_world = false, fields)]
async fn get_battle_history(
    battle: &Battle,
    caller: &Caller,
    /// The user. By default, you.
    lenser_id: Option<Id>,
    /// Only battles with this status.
    status: Option<BattleStatus>,
    #[arg(flatten)] paging: Paging,
) -> Result<Page<BattleSummary>, ToolError> {
    battle
        .store
        .battle_history(caller, lenser_id, status, paging)
        .await
}
