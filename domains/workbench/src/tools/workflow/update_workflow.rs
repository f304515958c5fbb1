use toolrack::prelude::*;

use crate::{
    Workflow,
    model::{
        Id,
        workflow::{Step, WorkflowDetails, WorkflowVisibility},
    },
    store::workflow_edits::WorkflowEdit,
};

/// Changes a workflow of yours. Runs that have started, and their retries, keep the old steps.
#[mcp_tool(
    domain = "workflow",
    scope = "workflow:write",
    destructive,
    idempotent,
    open_world = false
)]
async fn update_workflow(
    workflow: &Workflow,
    caller: &Caller,
    /// The workflow's id.
    workflow_id: Id,
    /// The new title.
    #[arg(min_len = 1, max_len = 200)]
    title: Option<String>,
    /// All of the steps, in any order. They replace the old ones.
    #[arg(min_len = 1, max_len = 50)]
    steps: Option<Vec<Step>>,
    /// The new description. Empty text removes it.
    #[arg(max_len = 2_000)]
    description: Option<String>,
    /// Who can read it: you (private), your organisation, by its id (unlisted) or anyone (public).
    visibility: Option<WorkflowVisibility>,
) -> Result<Json<WorkflowDetails>, ToolError> {
    let edit = WorkflowEdit {
        title,
        description,
        visibility,
        steps,
    };
    workflow
        .store
        .edit_workflow(caller, workflow_id, edit)
        .await
        .map(Json)
}
