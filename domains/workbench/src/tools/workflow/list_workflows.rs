use toolrack::prelude::*;

use crate::{
    Workflow,
    model::{
        Id,
        workflow::{WorkflowSummary, WorkflowVisibility},
    },
};

/// Lists your workflows and public ones, newest first.
#[mcp_tool(domain = "workflow", read_only, open_world = false, fields)]
async fn list_workflows(
    workflow: &Workflow,
    caller: &Caller,
    /// Only workflows with this visibility.
    visibility: Option<WorkflowVisibility>,
    /// Only workflows that this user owns.
    lenser_id: Option<Id>,
    #[arg(flatten)] paging: Paging,
) -> Result<Page<WorkflowSummary>, ToolError> {
    workflow
        .store
        .list_workflows(caller, visibility, lenser_id, paging)
        .await
}
