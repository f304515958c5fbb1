//! Tools that take and return files. `.ci/checks/files` and the benchmark use this server.
//!
//! ```sh
//! cargo run --example files --features files -- call count_lines table=@prices.csv
//! ```

use futures_util::{StreamExt, stream};
use toolrack::prelude::*;

/// Works on files.
#[mcp_domain]
struct Papers;

/// Counts the lines of a table.
#[mcp_tool(domain = Papers, read_only)]
async fn count_lines(
    /// The table.
    #[arg(max_size = "20 MB", accept = "text/csv")]
    table: Upload,
) -> Result<String, ToolError> {
    let bytes = table.bytes().await?;
    let lines = memchr::memchr_iter(b'\n', &bytes).count();
    Ok(format!("{} has {lines} lines.", table.name()))
}

/// Joins files into one.
#[mcp_tool(domain = Papers, read_only)]
async fn join_files(
    /// The files, in their order.
    parts: Vec<Upload>,
    /// The name of the result.
    name: String,
) -> Download {
    Download::from_stream(
        &name,
        "",
        stream::iter(parts).flat_map(|part| part.stream()),
    )
}

toolrack::main!();
