//! The benchmark's 50 tools on Toolrack.

use bench_shapes::{Customer, Line, Quote};
use toolrack::prelude::*;

/// The benchmark's tools.
#[mcp_domain]
struct Bench;

/// Adds two numbers.
#[mcp_tool(domain = "bench")]
async fn add_numbers(a: f64, b: f64) -> f64 {
    a + b
}

/// Prices an order.
#[mcp_tool(domain = "bench")]
async fn quote_order(
    customer: Customer,
    #[arg(min_len = 1, max_len = 100_000)] lines: Vec<Line>,
) -> Json<Quote> {
    Json(bench_shapes::quote(customer, &lines))
}

/// Returns its text.
#[mcp_tool(domain = "bench")]
async fn echo_text(text: String) -> String {
    text
}

/// What listeners watch.
#[mcp_resource(domain = "bench", uri = "bench://news", changes)]
async fn news() -> &'static str {
    "Nothing new."
}

/// Tells the listeners. It is a prompt, so that each server has the same tools.
#[mcp_prompt(domain = "bench")]
async fn announce(ctx: &Ctx) -> &'static str {
    ctx.notifier().resource_updated("bench://news");
    "Announced."
}

macro_rules! fillers {
    ($($name:ident)*) => {$(
        /// Finds the items that match a query.
        #[mcp_tool(domain = "bench")]
        async fn $name(query: String, limit: u32, exact: bool) -> String {
            format!("{query} {limit} {exact}")
        }
    )*};
}
bench_shapes::with_filler_names!(fillers);

toolrack::main!();
