use toolrack::prelude::*;

#[mcp_domain]
struct Math;

#[mcp_tools]
async fn add() {}

fn main() {}
