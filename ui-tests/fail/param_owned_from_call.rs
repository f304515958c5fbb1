use toolrack::prelude::*;

#[mcp_domain]
struct Math;

struct Tenant;

impl FromCall for Tenant {
    async fn from_call(_: &Ctx) -> Result<Self, ToolError> {
        Ok(Self)
    }
}

/// Adds.
#[mcp_tool(domain = "math")]
async fn add(_tenant: Tenant) {}

fn main() {}
