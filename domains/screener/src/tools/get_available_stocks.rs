use toolrack::prelude::*;

use crate::{Screener, markdown};

/// Lists every stock with its slug. The list can be long: to find one company, use `search_stocks`.
#[mcp_tool(domain = "screener", read_only, open_world = false)]
async fn get_available_stocks(screener: &Screener) -> Result<String, ToolError> {
    let stocks = screener.archive.stocks().await?;
    let lines: Vec<_> = stocks.all().map(markdown::stock_line).collect();
    let list = if lines.is_empty() {
        "No stocks are available yet.".to_owned()
    } else {
        lines.join("\n")
    };
    let text = format!("## Available Stocks ({})\n\n{list}", lines.len());
    Ok(screener.label_text(text))
}
