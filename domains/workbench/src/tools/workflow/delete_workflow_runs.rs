use schemars::JsonSchema;
use serde::Serialize;
use toolrack::prelude::*;

use crate::{
    Workflow,
    model::{Id, confirmed},
};

#[derive(Serialize, JsonSchema)]
struct DeletedRuns {
    workflow_id: Id,
    deleted_runs: u64,
}

/// Deletes all your runs of a workflow, finished or not, with their inputs and outputs.
#[mcp_tool(
    domain = "workflow",
    scope = "workflow:write",
    destructive,
    open_world = false
)]
async fn delete_workflow_runs(
    workflow: &Workflow,
    caller: &Caller,
    /// The workflow's id. It may be another user's, or deleted.
    workflow_id: Id,
    /// Must be true. Ask the user first.
    #[arg(default = false)]
    confirm: bool,
) -> Result<Json<DeletedRuns>, ToolError> {
    confirmed(confirm, "Deleting runs")?;
    let deleted_runs = workflow.store.delete_runs(caller, workflow_id).await?;
    Ok(Json(DeletedRuns {
        workflow_id,
        deleted_runs,
    }))
}
