use toolrack::prelude::*;

use crate::{Screener, layout::Period, markdown};

/// Gets one quarterly or yearly report of a company in full: the latest, unless `id` names another.
#[mcp_tool(
    domain = "screener",
    read_only,
    open_world = false,
    ui = "get_stock_report.html",
    example("How did Acme do last year?", slug = "acme", period = "yearly")
)]
async fn get_stock_report(
    screener: &Screener,
    /// The company's slug, from `search_stocks`.
    slug: String,
    /// The kind of report.
    period: Period,
    /// The report's id, from `list_stock_reports`. Leave it out for the latest.
    id: Option<String>,
) -> Result<String, ToolError> {
    let company = screener.archive.company(&slug).await?;
    let report = match id.as_deref() {
        None | Some("") => company.latest_report(period).await?,
        Some(id) => company.report(period, id).await?,
    };
    let label = match period {
        Period::Quarterly => "Quarterly Report",
        Period::Yearly => "Yearly Report",
    };
    // Text rather than `Json`: clients parse structured content into floats, which loses digits.
    Ok(screener.label_text(markdown::report(label, &report)))
}
