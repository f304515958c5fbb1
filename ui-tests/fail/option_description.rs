use toolrack::prelude::*;

#[mcp_domain]
struct Math;

const ADDS: u8 = 1;

/// Adds.
#[mcp_tool(domain = "math", description = ADDS)]
async fn add() {}

/// Subtracts.
#[mcp_tool(domain = "math", description = " ")]
async fn subtract() {}

fn main() {}
