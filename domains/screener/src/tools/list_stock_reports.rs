use schemars::JsonSchema;
use serde::Serialize;
use toolrack::prelude::*;

use crate::{Screener, layout::Period, notice::Labelled};

#[derive(Serialize, JsonSchema)]
struct Reports {
    /// The id of every stored report, sorted as text, which may not be by date.
    ids: Vec<String>,
    /// The id that the company's index names as the latest, if any.
    latest: Option<String>,
}

/// Lists the ids of a company's quarterly or yearly reports, and says which is the latest.
#[mcp_tool(domain = "screener", read_only, open_world = false)]
async fn list_stock_reports(
    screener: &Screener,
    /// The company's slug, from `search_stocks`.
    slug: String,
    /// The kind of report.
    period: Period,
) -> Result<Json<Labelled<Reports>>, ToolError> {
    let company = screener.archive.company(&slug).await?;
    Ok(screener.label_json(Reports {
        ids: company.report_ids(period).await?,
        latest: company.latest_id(period),
    }))
}
