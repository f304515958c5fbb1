use toolrack::prelude::*;

use crate::{Screener, html, layout::Period};

/// Renders a report as HTML for the app of `get_stock_report`. To read a report, use that tool.
#[mcp_tool(domain = "screener", read_only, open_world = false, app_only)]
async fn render_stock_report(
    screener: &Screener,
    /// The company's slug.
    slug: String,
    /// The kind of report.
    period: Period,
    /// The report's id.
    id: String,
) -> Result<String, ToolError> {
    let company = screener.archive.company(&slug).await?;
    let report = company.report(period, &id).await?;
    Ok(html::report(&report))
}
