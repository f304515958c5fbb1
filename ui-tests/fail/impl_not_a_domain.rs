use toolrack::prelude::*;

struct Math;

#[mcp_tools]
impl Math {
    /// Adds.
    #[mcp_tool]
    async fn add(&self, #[arg(max = 5)] _number: u8) {}

    /// Subtracts.
    #[mcp_tool]
    async fn subtract(&self) {}
}

fn main() {}
