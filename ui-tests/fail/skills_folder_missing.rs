use toolrack::prelude::*;

#[mcp_domain(skills = "skils")]
struct Math;

fn main() {}
