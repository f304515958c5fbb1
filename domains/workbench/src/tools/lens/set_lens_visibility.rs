use toolrack::prelude::*;

use crate::{
    Lens,
    model::{Id, Visibility, lens::LensSummary},
    store::lens_edits::LensEdit,
};

/// Sets who can read a lens of yours. New readers get the latest version and later ones; earlier
/// versions stay hidden from them.
#[mcp_tool(
    domain = "lens",
    scope = "lens:write",
    destructive,
    idempotent,
    open_world = false
)]
async fn set_lens_visibility(
    lens: &Lens,
    caller: &Caller,
    /// The lens's id.
    lens_id: Id,
    /// Who can read it: you (private), your organisation (community) or anyone (public).
    visibility: Visibility,
) -> Result<Json<LensSummary>, ToolError> {
    let edit = LensEdit {
        visibility: Some(visibility),
        ..LensEdit::default()
    };
    let edited = lens.store.edit_lens(caller, lens_id, edit).await?;
    Ok(Json(edited.lens))
}
