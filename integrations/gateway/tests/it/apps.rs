//! An upstream's apps: their pages, and the `_meta` of their results.

use serde_json::{Value, json};
use toolrack::testing::TestClient;
use wiremock::MockServer;

use crate::{
    stand_in::{read, stand_in, start_with, with_keys},
    support::{TOKEN, eventually, names},
};

const PAGE: &str = "<p>A map.</p>";
const URI: &str = "ui://maps/map.html";

async fn in_front(mut entry: Value) -> (TestClient, MockServer) {
    let server = stand_in(|method, params| {
        let result = match method {
            "tools/list" => json!({ "tools": [
                { "name": "show", "inputSchema": { "properties": { "fails": {} } }, "_meta": { "ui": { "resourceUri": URI }, "securitySchemes": [{ "type": "noauth" }] } },
                { "name": "</script>", "inputSchema": {} },
            ] }),
            "resources/read" => json!({ "contents": [
                { "uri": params["uri"], "mimeType": "text/html;profile=mcp-app", "text": PAGE },
            ] }),
            "tools/call" => json!({
                "isError": params["arguments"]["fails"] == true,
                "content": [{ "type": "text", "text": "Shown.", "annotations": { "priority": 0.7 } }],
                "_meta": { "pins": [7, TOKEN], "io.modelcontextprotocol/serverInfo": "theirs", "toolrack/error": { "code": "THEIRS" } },
            }),
            _ => return Value::Null,
        };
        json!({ "result": result })
    })
    .await;
    entry["url"] = server.uri().into();
    entry["headers"] = json!({ "X-Key": TOKEN });
    let client = start_with(with_keys(), json!({ "up": entry }))
        .await
        .unwrap();
    eventually("it is listed", async || !names(&client).await.is_empty()).await;
    (client, server)
}

#[tokio::test]
async fn an_upstreams_security_schemes_are_not_passed_on() {
    let (client, _server) = in_front(json!({})).await;
    let tools = json!(client.tools().await).to_string();
    assert!(
        tools.contains("resourceUri") && !tools.contains("securitySchemes"),
        "{tools}"
    );
}

#[tokio::test]
async fn a_result_keeps_its_annotations_and_its_meta_beside_ours() {
    let (client, _server) = in_front(json!({})).await;
    let result = client.call("up_show", json!({})).await;
    assert_eq!(result.raw()["content"][0]["annotations"]["priority"], 0.7);
    let meta = &result.raw()["_meta"];
    assert_eq!(meta["pins"], json!([7, "[secret]"]));
    assert!(meta["io.modelcontextprotocol/serverInfo"].is_object());
}

#[tokio::test]
async fn a_failed_result_keeps_its_meta_beside_our_code() {
    let (client, _server) = in_front(json!({})).await;
    let result = client.call("up_show", json!({ "fails": true })).await;
    let meta = &result.raw()["_meta"];
    assert_eq!(meta["pins"], json!([7, "[secret]"]));
    assert_eq!(meta["toolrack/error"]["code"], "UPSTREAM_ERROR");
    assert!(meta["io.modelcontextprotocol/serverInfo"].is_object());
}

/// `.ci/checks/gateway` runs such a page in a browser.
#[tokio::test]
async fn a_page_is_told_the_names_that_its_tools_are_served_under() {
    let (client, _server) = in_front(json!({})).await;
    let page = read(&client, URI).await.unwrap();
    assert!(page.contains(r#"["show","up_show"]"#) && page.ends_with(PAGE));
    assert_eq!(page.matches("</script>").count(), 1, "{page}");

    let (client, _server) = in_front(json!({ "prefix": false, "include": ["show"] })).await;
    assert_eq!(read(&client, URI).await.unwrap(), PAGE);
}

#[tokio::test]
async fn a_page_is_not_served_if_it_or_its_tool_is_left_out() {
    for pattern in ["ui://*", "show"] {
        let (client, _server) = in_front(json!({ "exclude": [pattern] })).await;
        assert!(read(&client, URI).await.is_err(), "{pattern}");
    }
}
