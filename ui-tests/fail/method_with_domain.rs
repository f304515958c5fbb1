use toolrack::prelude::*;

#[mcp_domain]
struct Math;

#[mcp_tools]
impl Math {
    /// Adds.
    #[mcp_tool(domain = "math")]
    async fn add(&self) {}
}

fn main() {}
