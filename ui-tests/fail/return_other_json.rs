use toolrack::prelude::*;

#[mcp_domain]
struct Math;

mod axum {
    pub struct Json<T>(pub T);
}

/// Adds.
#[mcp_tool(domain = "math")]
async fn add() -> axum::Json<u32> {
    todo!()
}

fn main() {}
