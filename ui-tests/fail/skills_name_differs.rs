use toolrack::prelude::*;

#[mcp_domain(skills = "skills")]
struct Math;

fn main() {}
