use toolrack::prelude::*;

#[mcp_domain]
struct Math;

#[mcp_tools]
impl Math {
    /// Adds.
    #[mcp_tool]
    async fn add(&mut self) {}

    /// Subtracts.
    #[mcp_tool]
    async fn subtract(self) {}

    /// Multiplies.
    #[mcp_tool]
    async fn multiply(self: std::sync::Arc<Self>) {}
}

fn main() {}
