use toolrack::prelude::*;

use crate::{
    Lens,
    model::{
        Id,
        lens::{LensStatus, LensSummary},
    },
    store::lens_edits::LensEdit,
};

/// Hides a lens of yours from lists and searches. It can still be read, run and forked by its id.
#[mcp_tool(
    domain = "lens",
    scope = "lens:write",
    destructive,
    idempotent,
    open_world = false
)]
async fn archive_lens(
    lens: &Lens,
    caller: &Caller,
    /// The lens's id.
    lens_id: Id,
) -> Result<Json<LensSummary>, ToolError> {
    let edit = LensEdit {
        status: Some(LensStatus::Archived),
        ..LensEdit::default()
    };
    let edited = lens.store.edit_lens(caller, lens_id, edit).await?;
    Ok(Json(edited.lens))
}
