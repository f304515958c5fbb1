use toolrack::prelude::*;

#[mcp_domain]
struct Math;

impl Math {
    /// Adds.
    #[mcp_tool]
    async fn add(&self) {}

    fn helper() -> &'static str {
        "}"
    }

    /// Has no `self` to show where it is.
    #[mcp_tool(domain = "math")]
    async fn subtract(_math: &Math) {}

    /// Has no `domain` either.
    #[mcp_prompt]
    async fn explain() -> &'static str {
        Self::helper()
    }
}

fn main() {}
