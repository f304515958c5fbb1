use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use toolrack::prelude::*;

use crate::{
    Workflow,
    model::{
        Id, keys_and_types,
        run::{RunSummary, StepResult},
    },
};

#[derive(Serialize, JsonSchema)]
#[schemars(transform = keys_and_types)]
struct RunLogs {
    run: RunSummary,
    inputs: BTreeMap<String, String>,
    node_results: Vec<StepResult>,
}

/// Gets the inputs of a run of yours, and every step's output or error.
#[mcp_tool(domain = "workflow", read_only, open_world = false)]
async fn get_workflow_run_logs(
    workflow: &Workflow,
    caller: &Caller,
    /// The run's id.
    run_id: Id,
) -> Result<Json<RunLogs>, ToolError> {
    let run = workflow.store.get_run(caller, run_id).await?;
    Ok(Json(RunLogs {
        run: run.summary(),
        node_results: run.steps.iter().map(|step| run.result_of(step)).collect(),
        inputs: run.inputs,
    }))
}
