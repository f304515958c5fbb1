use toolrack::prelude::*;

use crate::{
    Workflow,
    events::announce_progress,
    model::{Id, run::Progress},
};

/// Stores a step's output, or its failure, and returns the prompts that are ready next.
#[mcp_tool(
    domain = "workflow",
    scope = "workflow:write",
    destructive = false,
    idempotent,
    open_world = false
)]
async fn submit_workflow_step(
    workflow: &Workflow,
    ctx: &Ctx,
    /// The run's id.
    run_id: Id,
    /// The step's name.
    #[arg(min_len = 1, max_len = 64)]
    step: String,
    /// Your answer to the step's prompt.
    #[arg(max_len = 100_000)]
    output: Option<String>,
    /// Instead of `output`: why the step failed. This fails the run.
    #[arg(max_len = 4_000)]
    error: Option<String>,
) -> Result<Json<Progress>, ToolError> {
    // Some clients send "" for an argument that they mean to leave out.
    let outcome = match (output, error.filter(|error| !error.is_empty())) {
        (Some(output), None) => Ok(output),
        (output, Some(error)) if output.as_deref().is_none_or(str::is_empty) => Err(error),
        _ => return Err(ToolError::bad_input("Give either `output` or `error`.")),
    };
    let progress = workflow
        .store
        .finish_step(ctx.caller(), run_id, &step, outcome)
        .await?;
    announce_progress(ctx, &progress).await;
    Ok(Json(progress))
}
