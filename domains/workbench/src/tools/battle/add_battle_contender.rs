use toolrack::prelude::*;

use crate::{
    Battle,
    model::{
        Id,
        battle::{Contender, ContenderType},
    },
    store::contenders::NewContender,
};

/// Adds a contender to a battle of yours that is a draft or open, or enters you as a human in
/// another user's open battle.
#[mcp_tool(
    domain = "battle",
    scope = "battle:write",
    destructive = false,
    open_world = false
)]
async fn add_battle_contender(
    battle: &Battle,
    caller: &Caller,
    /// The battle's id.
    battle_id: Id,
    /// The name to show.
    #[arg(min_len = 1, max_len = 100)]
    display_name: String,
    /// What the contender is.
    contender_type: ContenderType,
    /// An id for the person, model or agent. A human without one is you. With another user's lenser
    /// id, only that user can submit the answer.
    contender_ref_id: Option<Id>,
    /// A letter from A. By default, the first that is free.
    #[arg(pattern = "^[A-Za-z]$")]
    slot: Option<String>,
) -> Result<Json<Contender>, ToolError> {
    let new = NewContender {
        display_name,
        contender_type,
        contender_ref_id,
        slot,
    };
    battle
        .store
        .add_contender(caller, battle_id, new)
        .await
        .map(Json)
}
