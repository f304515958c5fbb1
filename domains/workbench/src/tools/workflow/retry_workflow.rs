use toolrack::prelude::*;

use crate::{
    Workflow,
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
    caller: &Caller,
    /// The run that failed.
    run_id: Id,
) -> Result<Json<Progress>, ToolError> {
    workflow.store.retry_run(caller, run_id).await.map(Json)
}
