use toolrack::prelude::*;

#[mcp_domain]
struct Math;

type Outcome = Result<u32, String>;

/// Adds.
#[mcp_tool(domain = "math")]
async fn add() -> Outcome {
    todo!()
}

fn main() {}
