use schemars::JsonSchema;
use serde::Serialize;
use toolrack::prelude::*;

use crate::{
    Lens,
    model::{Id, keys_and_types, template::Param},
};

#[derive(Serialize, JsonSchema)]
#[schemars(transform = keys_and_types)]
struct LensParams {
    lens_id: Id,
    version_id: Id,
    params: Vec<Param>,
}

/// Lists the parameters that a lens takes.
#[mcp_tool(domain = "lens", read_only, open_world = false)]
async fn extract_lens_params(
    lens: &Lens,
    caller: &Caller,
    /// The lens's id.
    lens_id: Id,
    /// The version to use. By default, the latest.
    version_id: Option<Id>,
) -> Result<Json<LensParams>, ToolError> {
    let found = lens
        .store
        .lens_at(caller, lens_id, version_id.into())
        .await?;
    Ok(Json(LensParams {
        lens_id,
        version_id: found.version.version_id,
        params: found.version.template.params,
    }))
}
