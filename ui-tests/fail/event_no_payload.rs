use toolrack::prelude::*;

#[mcp_domain]
struct Orders;

/// An order has shipped.
#[mcp_event(domain = "orders", name = "order.shipped")]
fn shipped(id: u32) -> bool {
    id > 0
}

fn main() {}
