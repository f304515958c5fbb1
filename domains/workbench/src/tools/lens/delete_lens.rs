use schemars::JsonSchema;
use serde::Serialize;
use toolrack::prelude::*;

use crate::{
    Lens,
    model::{Id, confirmed},
};

#[derive(Serialize, JsonSchema)]
struct DeletedLens {
    lens_id: Id,
    deleted: bool,
}

/// Deletes a lens of yours for everyone, and erases all its versions. Workflows that use it stop
/// working; forks stay.
#[mcp_tool(domain = "lens", scope = "lens:write", destructive, open_world = false)]
async fn delete_lens(
    lens: &Lens,
    caller: &Caller,
    /// The lens's id.
    lens_id: Id,
    /// Must be true. Ask the user first.
    #[arg(default = false)]
    confirm: bool,
) -> Result<Json<DeletedLens>, ToolError> {
    confirmed(confirm, "Deleting a lens")?;
    lens.store.delete_lens(caller, lens_id).await?;
    Ok(Json(DeletedLens {
        lens_id,
        deleted: true,
    }))
}
