use toolrack::prelude::*;

#[mcp_domain]
struct Math;

impl FromCall for Math {
    async fn from_call(_: &Ctx) -> Result<Self, ToolError> {
        Ok(Self)
    }
}

fn main() {}
