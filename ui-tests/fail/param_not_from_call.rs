use toolrack::prelude::*;

#[mcp_domain]
struct Math;

struct Tenant;

/// Adds.
#[mcp_tool(domain = "math")]
async fn add(_tenant: &Tenant) {}

fn main() {}
