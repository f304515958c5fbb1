use toolrack::prelude::*;

#[mcp_domain]
struct Wiki;

/// Finds pages.
#[mcp_tool(domain = "wiki", fields)]
async fn find_pages(fields: String) -> Json<String> {
    Json(fields)
}

fn main() {}
