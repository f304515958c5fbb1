use toolrack::prelude::*;

#[mcp_domain]
struct Wiki;

/// Finds pages.
#[mcp_tool(domain = "wiki", at_most_once, example("Find tea", idempotency_key = "1"))]
async fn find_pages() {}

fn main() {}
