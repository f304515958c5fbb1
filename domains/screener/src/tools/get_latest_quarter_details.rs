use toolrack::prelude::*;

use crate::{Screener, layout::Period, markdown};

/// Gets a company's latest quarterly report in full: financials, notes and commentary.
#[mcp_tool(domain = "screener", read_only, open_world = false)]
async fn get_latest_quarter_details(
    screener: &Screener,
    /// The company's slug, from `search_stocks` or `get_available_stocks`.
    slug: String,
) -> Result<String, ToolError> {
    let company = screener.archive.company(&slug).await?;
    let report = company.latest_report(Period::Quarterly).await?;
    Ok(screener.label_text(markdown::report("Latest Quarter", &report)))
}
