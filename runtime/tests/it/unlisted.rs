//! Tools that are `unlisted`.

use serde_json::{Value, json};
use toolrack::{Builder, Server, Tool, prelude::*};

#[mcp_domain]
struct Parcels;

/// Tracks a parcel.
#[mcp_tool(domain = Parcels, read_only)]
async fn track_parcel() {}

/// Tracks a parcel, as the first version did.
#[mcp_tool(domain = Parcels, read_only, unlisted)]
async fn trace_parcel(#[arg(max = 9)] number: u8) -> u8 {
    number
}

fn parcels() -> Builder {
    let weigh = Tool::new("parcels", "weigh_parcel", "Weighs a parcel.")
        .unlisted()
        .scope("parcels:weigh")
        .handler(|_: Ctx, _: Value| async { "2 kg" });
    Server::builder()
        .without_environment()
        .domains(["parcels"])
        .tool(weigh)
}

#[tokio::test]
async fn it_is_not_listed_and_is_called_as_any_other() {
    let client = parcels().test_client().await.unwrap();
    let tools = client.tools().await;
    let names: Vec<_> = tools.iter().map(|tool| &tool["name"]).collect();
    assert_eq!(names, ["track_parcel"]);

    assert_eq!(
        client
            .call("trace_parcel", json!({"number": 7}))
            .await
            .json::<u8>(),
        7
    );
    assert!(
        client
            .call("trace_parcel", json!({"number": 10}))
            .await
            .is_error()
    );
    assert_eq!(client.call("weigh_parcel", json!({})).await.text(), "2 kg");
    let stranger = client.as_caller(Caller::user("bob"));
    let refused = stranger
        .request("tools/call", json!({"name": "weigh_parcel"}))
        .await;
    assert!(refused.unwrap_err().to_string().contains("parcels:weigh"));
}

#[tokio::test]
async fn a_misspelling_is_never_pointed_to_it() {
    let client = parcels().test_client().await.unwrap();
    let refused = client
        .request("tools/call", json!({"name": "trace_parcels"}))
        .await;
    let message = &refused.unwrap_err()["message"];
    assert_eq!(
        message,
        "Unknown tool `trace_parcels`. Did you mean `track_parcel`?"
    );
}

#[cfg(feature = "tool-search")]
#[tokio::test]
async fn a_search_does_not_find_it_and_a_proxy_still_calls_it() {
    let builder = parcels().setting("MCP_TOOL_SEARCH", "true");
    let client = builder.test_client().await.unwrap();
    let found = client
        .call("search_tools", json!({"query": "trace_parcel"}))
        .await;
    assert!(found.text().contains("track_parcel"), "{}", found.text());
    assert!(!found.text().contains("trace_parcel"), "{}", found.text());
    let call = json!({"name": "trace_parcel", "arguments": {"number": 7}});
    assert_eq!(client.call("call_read_tool", call).await.json::<u8>(), 7);
}

#[cfg(feature = "http")]
#[tokio::test]
async fn the_index_page_leaves_it_out() {
    let app = parcels().local_only().router().await.unwrap();
    let index = crate::authenticators::send(&app, "GET /", &[], "").await;
    let index: Value = serde_json::from_str(&index.body).unwrap();
    assert_eq!(index["servers"][0]["tools"], 1);
    assert_eq!(index["tools"].as_array().unwrap().len(), 1, "{index}");
}
