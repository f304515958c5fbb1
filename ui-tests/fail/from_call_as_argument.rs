use toolrack::{FromCall, prelude::*};

/// Tickets.
#[mcp_domain]
struct Desk;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Tenant(String);

impl FromCall for Tenant {
    async fn from_call(_: &Ctx) -> Result<Self, ToolError> {
        Ok(Self("acme".into()))
    }
}

/// Has lost its `&`.
#[mcp_tool(domain = "desk")]
async fn list_tickets(tenant: Tenant) -> String {
    tenant.0
}

/// Has lost it too.
#[mcp_tool(domain = "desk")]
async fn count_tickets(tenant: Option<Tenant>) -> bool {
    tenant.is_some()
}

fn main() {}
