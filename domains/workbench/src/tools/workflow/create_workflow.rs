use schemars::JsonSchema;
use serde::Deserialize;
use toolrack::prelude::*;

use crate::{
    Workflow,
    model::{
        Id,
        workflow::{Step, WorkflowDetails, WorkflowVisibility},
    },
    store::workflow_edits::NewWorkflow,
};

#[derive(Deserialize, JsonSchema)]
struct Owner {
    // Clients of LenserFight send it. A model is not shown it, since it can only name the caller.
    #[schemars(extend("x-toolrack-unlisted" = true))]
    lenser_id: Option<Id>,
}

/// Creates a workflow: lenses whose parameters come from the run's inputs or from other steps'
/// outputs. Sharing it does not share its lenses.
#[mcp_tool(
    domain = "workflow",
    scope = "workflow:write",
    destructive = false,
    open_world = false,
    example(
        "Outline a post, then write it",
        title = "Post",
        steps = [
            {"name": "plan", "lens_id": "3f2a9c1e-7b4d-4e08-9a55-c61d20e8b7f3"},
            {"name": "draft", "lens_id": "8d61e0b2-45c9-4f7a-b3e1-09a7d5c4f126",
             "params": [{"label": "Outline", "from_step": "plan"}]}
        ]
    )
)]
async fn create_workflow(
    workflow: &Workflow,
    caller: &Caller,
    /// A name for the workflow.
    #[arg(min_len = 1, max_len = 200)]
    title: String,
    /// The steps, in any order.
    #[arg(min_len = 1, max_len = 50)]
    steps: Vec<Step>,
    /// What it is for.
    #[arg(max_len = 2_000)]
    description: Option<String>,
    /// Who can read it: you (private), your organisation, by its id (unlisted) or anyone (public).
    #[arg(default = WorkflowVisibility::Private)]
    visibility: WorkflowVisibility,
    #[arg(flatten)] owner: Owner,
) -> Result<Json<WorkflowDetails>, ToolError> {
    let new = NewWorkflow {
        title,
        description,
        visibility,
        lenser_id: owner.lenser_id,
        steps,
    };
    workflow.store.create_workflow(caller, new).await.map(Json)
}
