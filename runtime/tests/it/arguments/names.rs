//! `#[arg(alias)]` and `#[serde(alias)]`.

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
async fn checked_layers(#[arg(alias = ["coats", "paint"])] layers: Vec<Layer>) -> Json<Vec<Layer>> {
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
