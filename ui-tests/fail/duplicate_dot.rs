use toolrack::prelude::*;

#[mcp_domain]
struct Math;

/// Adds.
#[mcp_tool(domain = "math", name = "math.add")]
async fn add() {}

/// Adds.
#[mcp_tool(domain = "math")]
async fn math_add() {}

fn main() {}
