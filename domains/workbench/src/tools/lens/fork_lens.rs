use toolrack::prelude::*;

use crate::{
    Lens,
    model::{Id, Visibility, lens::LensDetails},
    store::lens_edits::LensEdit,
};

/// Copies a lens's latest version into a new lens of your own.
#[mcp_tool(
    domain = "lens",
    scope = "lens:write",
    destructive = false,
    open_world = false
)]
async fn fork_lens(
    lens: &Lens,
    caller: &Caller,
    /// The lens to copy.
    source_lens_id: Id,
    /// The copy's title. By default, the source's.
    #[arg(min_len = 1, max_len = 200)]
    title: Option<String>,
    /// The copy's template. By default, the source's.
    #[arg(max_len = 100_000)]
    template_body: Option<String>,
    /// Who can read it: you (private), your organisation (community) or anyone (public).
    #[arg(default = Visibility::Private)]
    visibility: Visibility,
) -> Result<Json<LensDetails>, ToolError> {
    let edit = LensEdit {
        title,
        template_body,
        visibility: Some(visibility),
        ..LensEdit::default()
    };
    lens.store
        .fork_lens(caller, source_lens_id, edit)
        .await
        .map(Json)
}
