use toolrack::prelude::*;

#[mcp_domain]
struct Math;

struct Point;

#[mcp_tools]
impl Math {
    #[mcp_tool]
    async fn add(&self) {}

    /// Subtracts.
    #[mcp_tool(readonly)]
    async fn subtract(&self, #[arg(max = 5)] _number: u8) {}

    /// Multiplies.
    #[mcp_tool]
    async fn multiply(&self, _point: Point) {}

    /// Divides.
    #[mcp_tool]
    async fn divide(&self) -> u8 {
        "half"
    }

    /// Is sound, and can call the broken ones.
    #[mcp_tool]
    async fn negate(&self) {
        self.add().await;
        self.subtract(1).await;
    }

    /// Has no `uri`.
    #[mcp_resource]
    async fn table(&self) -> String {
        String::new()
    }
}

fn main() {}
