use toolrack::prelude::*;

#[mcp_domain]
struct Math;

/// Adds.
#[mcp_tool(domain = "math", max_result = 40)]
async fn add() {}

fn main() {}
