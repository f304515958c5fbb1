use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use toolrack::prelude::*;

use crate::{
    Lens,
    model::{Id, keys_and_types, lens::Prompt, template::Values},
    store::run_starts::NewRun,
};

#[derive(Serialize, JsonSchema)]
#[schemars(transform = keys_and_types)]
struct LensRun {
    #[serde(flatten)]
    prompt: Prompt,
    /// The workflow's run, if one was started.
    run_id: Option<Id>,
    persisted: bool,
    next_step: &'static str,
}

/// Fills in a lens's template and returns the prompt, which you then carry out yourself. Nothing is
/// stored unless you give `workflow_id`.
#[mcp_tool(domain = "lens", destructive = false, open_world = false)]
async fn run_lens(
    lens: &Lens,
    ctx: &Ctx,
    /// The lens's id.
    lens_id: Id,
    /// The version to use. By default, the latest.
    version_id: Option<Id>,
    /// A value for each parameter, by label. Case is ignored, and so are other keys.
    #[arg(default = BTreeMap::new())]
    param_values: BTreeMap<String, String>,
    /// Also starts a run of this workflow, with `param_values` as its inputs.
    workflow_id: Option<Id>,
) -> Result<Json<LensRun>, ToolError> {
    let found = lens
        .store
        .lens_at(ctx.caller(), lens_id, version_id.into())
        .await?;
    let prompt = found.fill(&Values::new(&param_values)?)?;
    let Some(workflow_id) = workflow_id else {
        return Ok(Json(LensRun {
            prompt,
            run_id: None,
            persisted: false,
            next_step: "Carry out `resolved_prompt`.",
        }));
    };
    ctx.require_scope("workflow:write")?;
    let new = NewRun {
        workflow_id,
        inputs: param_values,
        global_model_id: None,
        idempotency_key: None,
    };
    let progress = lens.store.start_run(ctx.caller(), new).await?;
    Ok(Json(LensRun {
        prompt,
        run_id: Some(progress.run.run_id),
        persisted: true,
        next_step: "Carry out `resolved_prompt`, then call get_workflow_run_status.",
    }))
}
