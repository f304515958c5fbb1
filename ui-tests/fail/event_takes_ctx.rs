use toolrack::prelude::*;

#[mcp_domain]
struct Orders;

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Shipped {}

/// An order has shipped.
#[mcp_event(domain = "orders", name = "order.shipped")]
fn shipped(_: &Shipped, _: &Ctx) -> bool {
    true
}

fn main() {}
