use toolrack::prelude::*;

#[mcp_domain]
struct Math;

/// Adds.
#[mcp_tool(domain = "math", task, resume, at_most_once)]
async fn add() {}

fn main() {}
