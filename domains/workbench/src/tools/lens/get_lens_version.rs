use toolrack::prelude::*;

use crate::{
    Lens,
    model::{
        Id,
        lens::{Version, WhichVersion},
    },
};

/// Gets one version of a lens, by `version_id` or by `semver`.
#[mcp_tool(domain = "lens", read_only, open_world = false)]
async fn get_lens_version(
    lens: &Lens,
    caller: &Caller,
    /// The lens's id.
    lens_id: Id,
    /// The version's id.
    version_id: Option<Id>,
    /// The version's number: 1.0.0 for the first, 2.0.0 for the second.
    #[arg(max_len = 32)]
    semver: Option<String>,
) -> Result<Json<Version>, ToolError> {
    let which = match (version_id, semver) {
        (Some(id), None) => WhichVersion::Id(id),
        (None, Some(semver)) => WhichVersion::semver(&semver),
        _ => {
            return Err(ToolError::bad_input(
                "Give either `version_id` or `semver`.",
            ));
        }
    };
    let found = lens.store.lens_at(caller, lens_id, which).await?;
    Ok(Json(found.version))
}
