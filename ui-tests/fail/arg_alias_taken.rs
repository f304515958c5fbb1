use toolrack::prelude::*;

#[mcp_domain]
struct Math;

/// Adds.
#[mcp_tool(domain = "math")]
async fn add(_a: u32, #[arg(alias = "a")] _b: u32) {}

fn main() {}
