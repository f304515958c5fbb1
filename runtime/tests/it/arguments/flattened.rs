//! `#[arg(flatten)]`, and paging.

use serde_json::{Value, json};
use toolrack::prelude::*;

use super::{Checked, assert_says, client, refusal};

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Steps {
    /// The first number.
    #[serde(alias = "start")]
    first: u32,
    steps: Option<u32>,
}

/// Counts up.
#[mcp_tool(domain = Checked)]
async fn checked_count(
    #[arg(flatten)] steps: Steps,
    last: u32,
    #[arg(flatten)] paging: Paging,
) -> Page<u32> {
    paging.page_of((steps.first..=last).step_by(steps.steps.unwrap_or(1) as usize))
}

/// Counts to five.
#[mcp_tool(domain = Checked)]
async fn checked_feed(#[arg(flatten)] Paging { limit, offset }: Paging) -> CursorPage<u32> {
    CursorPage::of(offset + 1..=5, limit, u32::to_string)
}

#[tokio::test]
async fn the_fields_are_published_as_arguments() {
    let tools = client().await.tools().await;
    let schema = &tools
        .iter()
        .find(|tool| tool["name"] == "checked_count")
        .unwrap()["inputSchema"];
    let names: Vec<_> = schema["properties"].as_object().unwrap().keys().collect();
    assert_eq!(names, ["first", "steps", "last", "limit", "offset"]);
    assert_eq!(schema["required"], json!(["last", "first"]));
    assert_eq!(
        schema["properties"]["limit"],
        json!({"type": "integer", "description": "The most items to return.", "minimum": 1, "maximum": 100, "default": 20})
    );
}

#[tokio::test]
async fn the_fields_are_checked_repaired_and_read() {
    let client = client().await;
    let sent = json!({"start": "1", "steps": 2.0, "last": 9, "limit": null, "offset": 3});
    assert_eq!(
        client.call("checked_count", sent).await.json::<Value>(),
        json!({"items": [7, 9], "total": 5, "limit": 20, "offset": 3, "has_more": false})
    );
    let message = refusal(
        &client,
        "checked_count",
        json!({"last": 1, "limit": 101, "ofset": 1}),
    )
    .await;
    for words in [
        "`first`: required",
        "`limit`: expected",
        "did you mean `offset`?",
    ] {
        assert_says(&message, words);
    }
}

#[tokio::test]
async fn a_cursor_is_given_only_while_items_follow() {
    let client = client().await;
    for (offset, page) in [
        (0, json!({"items": [1, 2], "next_cursor": "2"})),
        (3, json!({"items": [4, 5], "next_cursor": null})),
    ] {
        let result = client
            .call("checked_feed", json!({"limit": 2, "offset": offset}))
            .await;
        assert_eq!(result.json::<Value>(), page);
    }
}

/// This is what startup advises for a struct that `#[arg(flatten)]` refuses.
#[tokio::test]
async fn a_run_time_tool_takes_a_struct_with_a_flattened_map() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Labelled {
        name: String,
        #[serde(flatten)]
        labels: std::collections::BTreeMap<String, String>,
    }

    let tool = toolrack::Tool::new("labels", "show_labels", "Shows labels.")
        .arguments::<Labelled>()
        .handler(|_: Ctx, it: Labelled| async move { format!("{} {:?}", it.name, it.labels) });
    let builder = toolrack::Server::builder().domains(["labels"]).tool(tool);
    let client = builder.test_client().await.unwrap();
    let shown = client
        .call("show_labels", json!({"name": "jar", "lid": "red"}))
        .await;
    assert_eq!(shown.text(), r#"jar {"lid": "red"}"#);
}
