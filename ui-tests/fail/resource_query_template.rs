use toolrack::prelude::*;

#[mcp_domain]
struct Math;

/// Adds.
#[mcp_resource(domain = "math", uri = "math://sum{?a}/total")]
async fn add(_a: u32) -> String {
    todo!()
}

fn main() {}
