use toolrack::prelude::*;

use crate::{
    Lens,
    model::{Id, Visibility, lens::LensDetails, template::Declaration},
    store::lens_edits::LensEdit,
};

/// Changes a lens of yours. A changed template becomes a new version, and the earlier ones stay.
#[mcp_tool(
    domain = "lens",
    scope = "lens:write",
    destructive,
    idempotent,
    open_world = false
)]
async fn update_lens(
    lens: &Lens,
    caller: &Caller,
    /// The lens's id.
    lens_id: Id,
    /// The new template, written as for `create_lens`.
    #[arg(max_len = 100_000)]
    template_body: Option<String>,
    /// The new title.
    #[arg(min_len = 1, max_len = 200)]
    title: Option<String>,
    /// The new description. Empty text removes it.
    #[arg(max_len = 2_000)]
    description: Option<String>,
    /// Who can read it. New readers do not get its earlier versions.
    visibility: Option<Visibility>,
    /// Overrides which parameters are optional. Usually not needed.
    #[arg(max_len = 100)]
    params: Option<Vec<Declaration>>,
) -> Result<Json<LensDetails>, ToolError> {
    if template_body.is_none()
        && title.is_none()
        && description.is_none()
        && visibility.is_none()
        && params.is_none()
    {
        return Err(ToolError::bad_input("Give at least one thing to change."));
    }
    let edit = LensEdit {
        title,
        description,
        visibility,
        status: None,
        template_body,
        params: params.unwrap_or_default(),
    };
    lens.store.edit_lens(caller, lens_id, edit).await.map(Json)
}
