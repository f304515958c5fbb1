use serde_json::Value;
use toolrack::prelude::*;

use super::listed;

macro_rules! with_examples {
    ($request:literal, $number:expr, $($option:meta),*) => {
        /// Takes anything.
        #[mcp_tool(domain = "odd", example($request, r#type = $number,), $($option),*)]
        async fn take_anything(r#type: Option<Value>, #[arg(rename = "the-id")] id: Option<u8>) {
            drop((r#type, id));
        }
    };
}

with_examples!(
    "A number",
    -0.5,
    example("Nothing"),
    example("A keyword and a hyphen", type = [1_000u32, 2., 0x10], "the-id" = 7)
);

#[tokio::test]
async fn macro_rules_can_write_examples() {
    let expected = r#"Takes anything.

Example: A number => {"type":-0.5}
Example: Nothing => {}
Example: A keyword and a hyphen => {"type":[1000,2.0,16],"the-id":7}"#;
    assert_eq!(listed("take_anything").await["description"], expected);
}
