use toolrack::prelude::*;

#[mcp_domain(name = "tasks")]
struct TaskServer;

/// Adds.
#[mcp_tool(domain = "tasks")]
async fn add_task() {}

fn main() {}
