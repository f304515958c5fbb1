use toolrack::prelude::*;

#[mcp_domain]
struct Wiki;

/// Finds pages.
#[mcp_tool(domain = "wiki", example("Find tea", filter = {tag: "tea"}))]
async fn find_pages(_filter: toolrack::serde_json::Value) {}

fn main() {}
