use toolrack::prelude::*;

use crate::{
    Workflow,
    model::{Id, run::Progress},
};

/// Gets the status of a run of yours, with the prompts that are ready.
#[mcp_tool(domain = "workflow", read_only, open_world = false)]
async fn get_workflow_run_status(
    workflow: &Workflow,
    caller: &Caller,
    /// The run's id.
    run_id: Id,
) -> Result<Json<Progress>, ToolError> {
    workflow.store.run_progress(caller, run_id).await.map(Json)
}
