use toolrack::prelude::*;

struct Math<T>(T);

#[mcp_tools]
impl<T> Math<T> {
    /// Adds.
    #[mcp_tool]
    async fn add(&self, #[arg(max = 5)] _number: u8) {}

    /// Subtracts.
    #[mcp_tool]
    async fn subtract(&self) {}
}

fn main() {}
