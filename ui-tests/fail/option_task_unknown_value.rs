use toolrack::prelude::*;

#[mcp_domain]
struct Math;

/// Adds.
#[mcp_tool(domain = "math", task = "optional")]
async fn add() {}

fn main() {}
