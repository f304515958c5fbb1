use toolrack::prelude::*;

#[mcp_domain]
struct Wiki;

/// Finds pages.
#[mcp_tool(domain = "wiki", example("Find tea", query = "tea", query = "coffee"))]
async fn find_pages(_query: String) {}

fn main() {}
