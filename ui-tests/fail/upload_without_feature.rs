use toolrack::prelude::*;

#[mcp_domain]
struct Books;

/// Copies.
#[mcp_tool(domain = "books")]
async fn copy(#[arg(max_size = "1 MB")] _file: Upload) -> Download {
    todo!()
}

fn main() {}
