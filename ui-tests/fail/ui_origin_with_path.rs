use toolrack::prelude::*;

#[mcp_domain]
struct Math;

/// Adds.
#[mcp_tool(domain = "math", ui = "ui_origin_with_path.rs", connect_domains = "https://example.com/api")]
async fn add() {}

fn main() {}
