//! `#[arg(alias)]` and `#[serde(alias)]`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolrack::prelude::*;

use super::{Checked, assert_says, client, refusal};

#[derive(Serialize, Deserialize, JsonSchema)]
enum Shade {
    #[serde(alias = "Gray")]
    Grey,
    #[serde(alias = "RGB")]
    Exact(u8),
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Layer {
    #[serde(alias = "a", alias = "tint")]
    shade: Shade,
    #[serde(alias = "below")]
    under: Option<Box<Layer>>,
}

/// Echoes.
#[mcp_tool(domain = Checked)]
async fn checked_layers(
    #[arg(alias = ["coats", "paint", "action"])] layers: Vec<Layer>,
) -> Json<Vec<Layer>> {
    Json(layers)
}

#[tokio::test]
async fn an_alias_is_accepted_at_any_depth_and_never_published() {
    let client = client().await;
    let sent = json!({"paint": [{"tint": "Gray", "below": {"a": {"RGB": "7"}}}]});
    assert_eq!(
        client.call("checked_layers", sent).await.json::<Value>(),
        json!([{"shade": "Grey", "under": {"shade": {"Exact": 7}, "under": null}}])
    );
    let listed = json!(client.tools().await).to_string();
    assert!(!listed.contains("coats") && !listed.contains("tint") && !listed.contains("toolrack"));
}

#[tokio::test]
async fn sending_two_names_of_one_argument_is_an_error() {
    let client = client().await;
    for sent in [
        json!({"layers": [], "paint": []}),
        json!({"coats": [], "paint": []}),
    ] {
        assert_says(
            &refusal(&client, "checked_layers", sent).await,
            "`paint`: another name of `layers`; send only one of them",
        );
    }
}

#[tokio::test]
async fn an_alias_is_not_dropped_among_the_keys_that_n8n_adds() {
    let sent = json!({"toolCallId": "1", "action": []});
    let result = client().await.call("checked_layers", sent).await;
    assert_eq!(result.json::<Value>(), json!([]));
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Brush {
    #[serde(alias = "w")]
    #[schemars(range(max = 10))]
    width: u8,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Tool {
    Named(String),
    Brush(Brush),
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", content = "of")]
enum Source {
    #[serde(alias = "Can")]
    Tin(Brush),
    Tap,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind")]
enum Stroke {
    Dot,
    #[serde(alias = "Dash")]
    Line {
        #[serde(alias = "with")]
        tool: Tool,
        #[serde(flatten)]
        brush: Option<Brush>,
    },
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Canvas {
    #[serde(alias = "n")]
    #[schemars(range(max = 10))]
    washes: Option<u8>,
    #[serde(flatten)]
    notes: BTreeMap<String, u8>,
}

/// Echoes types whose names serde does not list.
#[mcp_tool(domain = Checked)]
async fn checked_strokes(
    strokes: Option<Vec<Stroke>>,
    pair: Option<(Brush, Shade)>,
    source: Option<Source>,
    canvas: Option<Canvas>,
) -> Json<Value> {
    Json(json!({"strokes": strokes, "pair": pair, "source": source, "canvas": canvas}))
}

#[tokio::test]
async fn an_alias_works_in_tuples_enums_and_flattened_structs() {
    let client = client().await;
    let line = json!({"kind": "Line", "tool": {"width": 1}, "width": 2});
    for (name, sent, read) in [
        (
            "strokes",
            json!([{"kind": "Dash", "with": {"w": 1}, "w": 2}, line]),
            json!([line, line]),
        ),
        (
            "pair",
            json!([{"w": 1}, "Gray"]),
            json!([{"width": 1}, "Grey"]),
        ),
        (
            "source",
            json!({"kind": "Can", "of": {"w": 1}}),
            json!({"kind": "Tin", "of": {"width": 1}}),
        ),
        (
            "canvas",
            json!({"a": 1, "n": 2, "b": 99}),
            json!({"washes": 2, "a": 1, "b": 99}),
        ),
    ] {
        let result = client.call("checked_strokes", json!({name: sent})).await;
        assert!(!result.is_error(), "{}", result.text());
        assert_eq!(result.json::<Value>()[name], read);
    }
}

#[tokio::test]
async fn an_alias_escapes_no_check() {
    let client = client().await;
    let line = |tool: Value| json!({"strokes": [{"kind": "Line", "tool": tool}]});
    for (sent, words) in [
        (line(json!({"w": 11})), "from 0 to 10"),
        (line(json!({"w": 1, "widht": 1})), "widht`"),
        (line(json!({"w": 1, "width": 1})), "tool.w`"),
        (
            json!({"canvas": {"a": 1, "n": 11}}),
            "`canvas.washes`: expected an integer from 0 to 10",
        ),
    ] {
        assert_says(&refusal(&client, "checked_strokes", sent).await, words);
    }
}
