use toolrack::prelude::*;

use crate::{
    Workflow,
    events::announce_progress,
    model::{Id, run::Progress},
};

/// Continues a failed run as a new one, with the same inputs and versions. Finished steps keep
/// their outputs.
#[mcp_tool(
    domain = "workflow",
    scope = "workflow:write",
    destructive = false,
    idempotent,
    open_world = false
)]
async fn retry_workflow(
    workflow: &Workflow,
    ctx: &Ctx,
    /// The run that failed.
    run_id: Id,
) -> Result<Json<Progress>, ToolError> {
    let progress = workflow.store.retry_run(ctx.caller(), run_id).await?;
    announce_progress(ctx, &progress).await;
    Ok(Json(progress))
}
