//! What a client offers while its user types an argument of a prompt or resource.

use toolrack::prelude::*;

use crate::Screener;

/// Matches names too, since people know those better than slugs.
pub async fn slugs(screener: &Screener, _: &Ctx, typed: String) -> Result<Vec<String>, ToolError> {
    let stocks = screener.archive.stocks().await?;
    let matches = stocks.search(&typed);
    Ok(matches.map(|stock| stock.slug.clone()).collect())
}
