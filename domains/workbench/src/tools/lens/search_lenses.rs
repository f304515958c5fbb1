use toolrack::prelude::*;

use crate::{
    Lens,
    model::{Visibility, lens::LensSummary},
};

/// Finds lenses whose title or latest template contains the query. Yours come first, and archived
/// ones are left out.
#[mcp_tool(
    domain = "lens",
    read_only,
    open_world = false,
    fields,
    example("Which saved prompts are about SQL?", query = "sql", fields = ["lens_id", "title"])
)]
async fn search_lenses(
    lens: &Lens,
    caller: &Caller,
    /// Text to find in a title or a template, whatever its case.
    #[arg(min_len = 1, max_len = 200)]
    query: String,
    /// Only lenses with this visibility.
    visibility: Option<Visibility>,
    #[arg(flatten)] paging: Paging,
) -> Result<Page<LensSummary>, ToolError> {
    lens.store
        .search_lenses(caller, &query, visibility, paging)
        .await
}
