use toolrack::prelude::*;

#[mcp_domain]
struct Math;

trait Sums {
    async fn add(&self, number: u8);
    async fn subtract(&self);
}

#[mcp_tools]
impl Sums for Math {
    /// Adds.
    #[mcp_tool]
    async fn add(&self, #[arg(max = 5)] _number: u8) {}

    /// Subtracts.
    #[mcp_tool]
    async fn subtract(&self) {}
}

fn main() {}
