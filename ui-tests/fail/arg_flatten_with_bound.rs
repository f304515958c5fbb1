use toolrack::prelude::*;

#[mcp_domain]
struct Math;

/// Adds.
#[mcp_tool(domain = "math")]
async fn add(#[arg(flatten, max = 5)] _paging: Paging) {}

fn main() {}
