use toolrack::prelude::*;

use crate::{
    Lens,
    model::{Id, lens::LensDetails},
};

/// Gets a lens with its latest template and parameters.
#[mcp_tool(domain = "lens", read_only, open_world = false)]
async fn get_lens(
    lens: &Lens,
    caller: &Caller,
    /// The lens's id.
    lens_id: Id,
) -> Result<Json<LensDetails>, ToolError> {
    lens.store.get_lens(caller, lens_id).await.map(Json)
}
