use toolrack::prelude::*;

#[mcp_domain]
struct Math;

/// Adds.
#[mcp_tool(domain = "math")]
async fn add() -> (Json<u32>, String) {
    todo!()
}

fn main() {}
