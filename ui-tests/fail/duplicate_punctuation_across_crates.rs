use toolrack::prelude::*;

#[mcp_domain]
struct Shop;

toolrack::link!(fixture_twin);

#[mcp_tools]
impl Shop {
    /// Finds an order.
    #[mcp_tool]
    async fn orders_find(&self) {}

    /// The terms of sale.
    #[mcp_resource(name = "Our terms.md", uri = "shop://terms")]
    async fn terms(&self) -> &'static str {
        "None."
    }
}

fn main() {}
