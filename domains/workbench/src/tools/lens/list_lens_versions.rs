use toolrack::prelude::*;

use crate::{
    Lens,
    model::{Id, lens::VersionSummary},
};

/// Lists a lens's versions, newest first.
#[mcp_tool(domain = "lens", read_only, open_world = false, fields)]
async fn list_lens_versions(
    lens: &Lens,
    caller: &Caller,
    /// The lens's id.
    lens_id: Id,
    #[arg(flatten)] paging: Paging,
) -> Result<Page<VersionSummary>, ToolError> {
    lens.store.list_lens_versions(caller, lens_id, paging).await
}
