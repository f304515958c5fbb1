use toolrack::prelude::*;

#[mcp_domain]
struct Math;

/// Adds.
#[mcp_tool(domain = "math")]
async fn add() -> Summ {}

fn main() {}
