//! The workbench's events. Each goes to the caller alone, since what it tells of may be private.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolrack::{events::Audience, prelude::*};

use crate::{
    Battle, Workflow,
    model::{Id, run::Progress},
};

#[derive(Serialize, Deserialize, JsonSchema)]
struct BattleFinished {
    battle_id: Id,
    winner_contender_id: Option<Id>,
}

/// A battle of yours has closed. `get_battle_score` has its standings.
#[mcp_event(domain = Battle, name = "battle.finished")]
fn battle_finished(
    event: &BattleFinished,
    /// Only this battle.
    battle_id: Option<Id>,
) -> bool {
    battle_id.is_none_or(|id| id == event.battle_id)
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct WorkflowWaiting {
    run_id: Id,
    workflow_id: Id,
    /// The steps that can be carried out now.
    steps: Vec<String>,
}

/// A run of yours waits for a step. `get_workflow_run_status` has the prompts.
#[mcp_event(domain = Workflow, name = "workflow.waiting")]
fn workflow_waiting(
    event: &WorkflowWaiting,
    /// Only the runs of this workflow.
    workflow_id: Option<Id>,
) -> bool {
    workflow_id.is_none_or(|id| id == event.workflow_id)
}

pub(crate) async fn announce_finish(ctx: &Ctx, battle_id: Id, winner_contender_id: Option<Id>) {
    let event = BattleFinished {
        battle_id,
        winner_contender_id,
    };
    announce(ctx, event).await;
}

pub(crate) async fn announce_progress(ctx: &Ctx, progress: &Progress) {
    let event = WorkflowWaiting {
        run_id: progress.run.run_id,
        workflow_id: progress.run.workflow_id,
        steps: progress.ready.iter().map(|it| it.step.clone()).collect(),
    };
    if !event.steps.is_empty() {
        announce(ctx, event).await;
    }
}

/// The change has been committed, so its tool succeeds even if the server's store is down. The emit
/// logs that itself.
async fn announce(ctx: &Ctx, event: impl Serialize + JsonSchema + 'static) {
    if let Some(audience) = Audience::owner_of(ctx.caller()) {
        let _ = ctx.emit_to(audience, event).await;
    }
}
