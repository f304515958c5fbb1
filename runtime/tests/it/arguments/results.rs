//! A result that breaks its schema is never sent.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use toolrack::prelude::*;

use super::{Checked, client};

#[derive(Serialize, JsonSchema)]
struct Ratio {
    #[schemars(range(max = 100))]
    ratio: f64,
}

/// Divides.
#[mcp_tool(domain = Checked)]
async fn checked_divide(a: f64, b: f64) -> f64 {
    a / b
}

/// Divides, deep inside a result.
#[mcp_tool(domain = Checked)]
async fn checked_ratios(a: f64, b: f64) -> Json<Vec<Ratio>> {
    Json(vec![Ratio { ratio: a / b }])
}

/// Divides, where null is allowed.
#[mcp_tool(domain = Checked)]
async fn checked_maybe(a: f32, b: f32) -> Json<Vec<Option<f32>>> {
    Json(vec![None, Some(a / b)])
}

/// Returns values that their usual formats would refuse.
#[mcp_tool(domain = Checked)]
async fn checked_extremes() -> Json<(u128, jiff::SignedDuration)> {
    Json((u128::MAX, jiff::SignedDuration::from_millis(-1500)))
}

#[tokio::test]
async fn nan_infinity_and_broken_bounds_are_internal_errors() {
    let client = client().await;
    for (tool, a, b) in [
        ("checked_divide", 0, 0),
        ("checked_divide", 1, 0),
        ("checked_maybe", 0, 0),
        ("checked_maybe", -1, 0),
        ("checked_ratios", 0, 0),
        ("checked_ratios", 101, 1),
    ] {
        let call = json!({"name": tool, "arguments": {"a": a, "b": b}});
        let result = client.request("tools/call", call).await.unwrap();
        assert_eq!(result["isError"], true);
        assert!(
            result["content"][0]["text"]
                .as_str()
                .unwrap()
                .contains("INTERNAL"),
            "{result}"
        );
        assert!(result.get("structuredContent").is_none());
    }
    let sound = client.call("checked_maybe", json!({"a": 1, "b": 2})).await;
    assert_eq!(sound.json::<Value>(), json!([null, 0.5]));
    let sound = client.call("checked_ratios", json!({"a": 1, "b": 2})).await;
    assert_eq!(sound.json::<Value>(), json!([{"ratio": 0.5}]));
}

#[tokio::test]
async fn whatever_a_type_really_writes_is_sent() {
    let result = client().await.call("checked_extremes", json!({})).await;
    assert!(
        result
            .text()
            .contains(&format!("[{},\"-PT1.5S\"]", u128::MAX)),
        "{}",
        result.text()
    );
}
