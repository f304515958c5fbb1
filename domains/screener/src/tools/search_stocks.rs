use toolrack::prelude::*;

use crate::{Screener, layout::Stock, notice::Labelled};

/// Finds stocks whose name or slug contains the query, in any letter case.
#[mcp_tool(domain = "screener", read_only)]
async fn search_stocks(
    screener: &Screener,
    /// Part of a company's name or slug.
    #[arg(min_len = 1, max_len = 100)]
    query: String,
    /// The most matches to return.
    #[arg(min = 1, max = 100, default = 20)]
    limit: u32,
    /// How many matches to skip.
    #[arg(default = 0)]
    offset: u32,
) -> Result<Json<Labelled<Page<Stock>>>, ToolError> {
    let stocks = screener.archive.stocks().await?;
    let matches = stocks.search(&query).cloned();
    Ok(screener.label_json(Page::of(matches, limit, offset)))
}
