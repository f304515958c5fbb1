use toolrack::prelude::*;

use crate::{
    Workflow,
    model::{Id, workflow::WorkflowDetails},
};

/// Gets a workflow with its steps and the inputs that a run takes. You cannot run it if a step's
/// `lens_id` is null.
#[mcp_tool(domain = "workflow", read_only, open_world = false)]
async fn get_workflow(
    workflow: &Workflow,
    caller: &Caller,
    /// The workflow's id.
    workflow_id: Id,
) -> Result<Json<WorkflowDetails>, ToolError> {
    workflow
        .store
        .get_workflow(caller, workflow_id)
        .await
        .map(Json)
}
