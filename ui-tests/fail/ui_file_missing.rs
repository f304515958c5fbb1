use toolrack::prelude::*;

#[mcp_domain]
struct Math;

/// Adds.
#[mcp_tool(domain = "math", ui = "sums.html")]
async fn add() {}

fn main() {}
