use toolrack::prelude::*;

#[mcp_domain]
struct Math;

/// Adds.
#[mcp_tool(domain = "math", resume)]
async fn add() {}

fn main() {}
