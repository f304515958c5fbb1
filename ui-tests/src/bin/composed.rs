//! Serves three tools named `get_order` and two domains named `orders`, and mounts two domains.

use std::process::ExitCode;

use toolrack::{Server, prelude::*};

// The package's library calls `handbook` `docs`, and excludes `fixture_twin`.
toolrack::link!(
    toolrack_ui_tests,
    fixture_orders as acme,
    fixture_twin as other,
    handbook as manual,
);

#[mcp_domain]
struct Orders {
    shop: &'static str,
}

/// Gets one of this shop's orders.
#[mcp_tool(domain = "orders", read_only)]
async fn get_order(orders: &Orders, ctx: &Ctx) -> String {
    // This would panic if the two domains of this name were taken for each other.
    ctx.state::<fixture_orders::Orders>();
    format!("{} {}", orders.shop, ctx.state::<Orders>().shop)
}

/// Is this crate's, in the domain of another.
#[mcp_tool(domain = fixture_orders::Orders, read_only)]
async fn count_orders(_: &fixture_orders::Orders) -> u32 {
    3
}

fn main() -> ExitCode {
    Server::builder()
        .state(Orders { shop: "ours" })
        .mount("eu", fixture_orders::Orders)
        .mount("draft", handbook::Wiki)
        .run_main()
}
