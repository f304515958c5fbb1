use toolrack::prelude::*;

use crate::{
    Lens,
    model::{
        Id, Visibility,
        lens::{LensStatus, LensSummary},
    },
    store::lenses::LensFilter,
};

/// Lists your lenses and those that others share, newest first.
#[mcp_tool(
    domain = "lens",
    read_only,
    open_world = false,
    fields,
    example("Show my archived prompts", status = "archived", fields = ["lens_id", "title"])
)]
async fn list_lenses(
    lens: &Lens,
    caller: &Caller,
    /// Only lenses with this visibility.
    visibility: Option<Visibility>,
    /// Only lenses with this status.
    status: Option<LensStatus>,
    /// Only lenses that this user owns.
    lenser_id: Option<Id>,
    /// Whether to list archived lenses too.
    #[arg(default = false)]
    include_archived: bool,
    #[arg(flatten)] paging: Paging,
) -> Result<Page<LensSummary>, ToolError> {
    let filter = LensFilter {
        visibility,
        status,
        lenser_id,
        include_archived,
    };
    lens.store.list_lenses(caller, filter, paging).await
}
