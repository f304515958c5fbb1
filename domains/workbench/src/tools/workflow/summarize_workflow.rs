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
struct RunReport {
    #[serde(flatten)]
    run: RunSummary,
    duration_ms: Option<i64>,
    total_steps: usize,
    completed_steps: usize,
    /// The results of the steps that no other step reads.
    outputs: Vec<StepResult>,
    failures: Vec<StepResult>,
}

/// Sums up a run of yours: how far it got, how long it took, its final outputs and its failures.
#[mcp_tool(domain = "workflow", read_only, open_world = false)]
async fn summarize_workflow(
    workflow: &Workflow,
    caller: &Caller,
    /// The run's id.
    run_id: Id,
) -> Result<Json<RunReport>, ToolError> {
    let run = workflow.store.get_run(caller, run_id).await?;
    let summary = run.summary();
    let completed = run.steps.iter().filter(|step| step.output.is_some());
    let failed = run.steps.iter().filter(|step| step.error.is_some());
    Ok(Json(RunReport {
        duration_ms: summary
            .finished_at
            .map(|end| (end.0 - run.created_at.0).max(0) / 1_000),
        run: summary,
        total_steps: run.steps.len(),
        completed_steps: completed.clone().count(),
        outputs: completed
            .filter(|step| run.is_last(step))
            .map(|step| run.result_of(step))
            .collect(),
        failures: failed.map(|step| run.result_of(step)).collect(),
    }))
}
