use toolrack::prelude::*;

#[mcp_domain]
struct Math;

/// Adds.
#[mcp_tool(domain = "math", connect_domains = "https://example.com")]
async fn add() {}

fn main() {}
