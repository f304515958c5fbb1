use toolrack::prelude::*;

use crate::{Screener, layout::Stock, notice::Labelled};

/// Finds stocks whose name or slug contains the query, in any letter case.
#[mcp_tool(
    domain = "screener",
    read_only,
    open_world = false,
    fields,
    example("Do you cover Acme Corp?", query = "acme")
)]
async fn search_stocks(
    screener: &Screener,
    /// Part of a company's name or slug.
    #[arg(min_len = 1, max_len = 100)]
    query: String,
    #[arg(flatten)] paging: Paging,
) -> Result<Json<Labelled<Page<Stock>>>, ToolError> {
    let stocks = screener.archive.stocks().await?;
    let matches = stocks.search(&query).cloned();
    Ok(screener.label_json(paging.page_of(matches)))
}
