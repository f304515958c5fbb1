use toolrack::prelude::*;

#[mcp_domain]
struct Math;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Parameters<T>(T);

/// Adds.
#[mcp_tool(domain = "math")]
async fn add(Parameters(_terms): Parameters<Vec<u32>>) {}

fn main() {}
