use toolrack::prelude::*;

#[mcp_domain]
struct Math;

/// Adds.
#[mcp_tool(domain = "math", concurrency = 0)]
async fn add() {}

fn main() {}
