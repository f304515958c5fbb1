use schemars::JsonSchema;
use serde::Serialize;
use toolrack::prelude::*;

use crate::{
    Workflow,
    model::{Id, confirmed},
};

#[derive(Serialize, JsonSchema)]
struct DeletedWorkflow {
    workflow_id: Id,
    deleted: bool,
}

/// Deletes a workflow of yours, for everyone. Its lenses stay, and so do its runs, which can still
/// be finished.
#[mcp_tool(
    domain = "workflow",
    scope = "workflow:write",
    destructive,
    open_world = false
)]
async fn delete_workflow(
    workflow: &Workflow,
    caller: &Caller,
    /// The workflow's id.
    workflow_id: Id,
    /// Must be true. Ask the user first.
    #[arg(default = false)]
    confirm: bool,
) -> Result<Json<DeletedWorkflow>, ToolError> {
    confirmed(confirm, "Deleting a workflow")?;
    workflow.store.delete_workflow(caller, workflow_id).await?;
    Ok(Json(DeletedWorkflow {
        workflow_id,
        deleted: true,
    }))
}
