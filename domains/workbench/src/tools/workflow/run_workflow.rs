use std::collections::BTreeMap;

use toolrack::prelude::*;

use crate::{
    Workflow,
    events::announce_progress,
    model::{Id, run::Progress},
    store::run_starts::NewRun,
};

/// Starts a run on the lenses' current versions, and returns the prompts that are ready. Carry out
/// each, and give its answer to `submit_workflow_step`.
#[mcp_tool(
    domain = "workflow",
    scope = "workflow:write",
    destructive = false,
    open_world = false,
    example(
        "Run the post workflow on tea",
        workflow_id = "3f2a9c1e-7b4d-4e08-9a55-c61d20e8b7f3",
        inputs = {"Topic": "tea"}
    )
)]
async fn run_workflow(
    workflow: &Workflow,
    ctx: &Ctx,
    /// The workflow's id.
    workflow_id: Id,
    /// A value for each input that `get_workflow` lists.
    #[arg(default = BTreeMap::new())]
    inputs: BTreeMap<String, String>,
    /// The name of the model that runs it, for the record.
    #[arg(max_len = 200)]
    global_model_id: Option<String>,
    /// For 24 hours, a repeat of this call with the same key returns the same run.
    #[arg(max_len = 128)]
    idempotency_key: Option<String>,
) -> Result<Json<Progress>, ToolError> {
    let new = NewRun {
        workflow_id,
        inputs,
        global_model_id,
        idempotency_key,
    };
    let progress = workflow.store.start_run(ctx.caller(), new).await?;
    announce_progress(ctx, &progress).await;
    Ok(Json(progress))
}
