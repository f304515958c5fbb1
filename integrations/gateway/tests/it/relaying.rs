//! Links, errors, completions and roots, between a caller and an upstream.

use serde_json::{Value, json};
use toolrack::{Builder, testing::TestClient};
use wiremock::MockServer;

use crate::{
    stand_in::{read, stand_in, start_with, tools, user, with_keys},
    support::{TOKEN, eventually, names},
};

fn answer(method: &str, params: &Value) -> Value {
    let result = match (method, params["name"].as_str().unwrap_or_default()) {
        ("tools/list", _) => return tools(&["link", "fails", "refuses", "roots"]),
        ("prompts/list", _) => {
            json!({ "prompts": [{ "name": "trip", "arguments": [{ "name": "country" }, { "name": "city" }] }] })
        }
        ("resources/list", _) => json!({ "resources": [{ "uri": "doc://one", "name": "one" }] }),
        ("resources/read", _) => json!({ "contents": [{ "uri": params["uri"], "text": "Read." }] }),
        ("completion/complete", _) => {
            json!({ "completion": { "values": [params["context"].to_string()] } })
        }
        (_, "link") => {
            json!({ "content": [{ "type": "resource_link", "uri": params["arguments"]["uri"], "name": "made" }] })
        }
        (_, "fails") => json!({ "isError": true, "content": [
            { "type": "text", "text": "Look:" },
            { "type": "image", "data": "AA==", "mimeType": "image/png" },
            { "type": "resource", "resource": { "uri": "doc://log", "text": "line\n".repeat(400) } },
        ] }),
        (_, "refuses" | "trip") => {
            return json!({ "error": { "code": 4711, "message": "Over quota.", "data": { "key": TOKEN } } });
        }
        (_, "roots") if params["inputResponses"].is_null() => {
            json!({ "resultType": "input_required", "inputRequests": { "where": { "method": "roots/list" } } })
        }
        (_, "roots") => {
            json!({ "content": [{ "type": "text", "text": params["inputResponses"]["where"].to_string() }] })
        }
        _ => return Value::Null,
    };
    json!({ "result": result })
}

async fn in_front(builder: Builder, mut entry: Value) -> (TestClient, MockServer) {
    let server = stand_in(answer).await;
    entry["url"] = server.uri().into();
    entry["headers"] = json!({ "X-Key": TOKEN });
    let client = start_with(builder, json!({ "up": entry })).await.unwrap();
    eventually("it is listed", async || !names(&client).await.is_empty()).await;
    (client, server)
}

#[tokio::test]
async fn a_link_can_be_read_by_the_caller_who_got_it() {
    let (local, _server) = in_front(with_keys(), json!({})).await;
    let ada = user(&local, "ada");
    assert!(read(&ada, "made://7").await.is_err());
    ada.call("up_link", json!({ "uri": "made://7" })).await;
    assert_eq!(read(&ada, "made://7").await.unwrap(), "Read.");
    assert!(read(&user(&local, "bob"), "made://7").await.is_err());
}

#[tokio::test]
async fn an_unlisted_resource_can_be_read_unless_the_entry_leaves_something_out() {
    let (client, _server) = in_front(with_keys(), json!({ "shared": true })).await;
    assert_eq!(read(&client, "doc://two").await.unwrap(), "Read.");
    assert!(read(&client, "doc://a/%2e%2e/b").await.is_err());

    let entry = json!({ "shared": true, "exclude": ["one", "*secret*"] });
    let (client, _server) = in_front(with_keys(), entry).await;
    assert!(read(&client, "doc://%6fne").await.is_err());
    for (uri, is_served) in [
        ("doc://one", false),
        ("doc://%6fne", false),
        ("DOC://one#top", false),
        ("doc://two/../one", false),
        ("doc://secret", false),
        ("doc://%73ecret", false),
        ("doc://two", true),
    ] {
        client.call("up_link", json!({ "uri": uri })).await;
        assert_eq!(read(&client, uri).await.is_ok(), is_served, "{uri}");
    }
}

#[tokio::test]
async fn an_error_keeps_its_content_its_code_and_its_data() {
    let (client, _server) = in_front(with_keys(), json!({})).await;
    let failed = client.call("up_fails", json!({})).await;
    assert_eq!(failed.error_code(), Some("UPSTREAM_ERROR"));
    let sent = answer("tools/call", &json!({ "name": "fails" }));
    let blocks = |result: &Value| result["content"].as_array().unwrap()[1..].to_vec();
    assert_eq!(blocks(failed.raw()), blocks(&sent["result"]));

    assert_eq!(
        client.call("up_refuses", json!({})).await.text(),
        "UPSTREAM_ERROR: Over quota.\nDetails: {\"code\":4711,\"data\":{\"key\":\"[secret]\"}}"
    );
    let error = client
        .request("prompts/get", json!({ "name": "up_trip" }))
        .await
        .unwrap_err();
    assert_eq!(error["code"], 4711);
    assert_eq!(error["data"], json!({ "key": "[secret]" }));
}

#[tokio::test]
async fn an_errors_content_counts_against_the_longest_result() {
    let (client, _server) = in_front(
        with_keys().setting("MCP_MAX_RESULT_CHARS", "600"),
        json!({}),
    )
    .await;
    let failed = client.call("up_fails", json!({})).await;
    assert_eq!(failed.error_code(), Some("UPSTREAM_ERROR"));
    assert_eq!(failed.raw()["content"][1]["type"], "image");
    assert!(failed.raw().to_string().len() < 1500, "{}", failed.raw());
}

#[tokio::test]
async fn a_completion_keeps_its_context() {
    let (client, _server) = in_front(with_keys(), json!({})).await;
    let context = json!({ "arguments": { "country": "Peru" } });
    let typing = json!({
        "ref": { "type": "ref/prompt", "name": "up_trip" },
        "argument": { "name": "city", "value": "L" },
        "context": context,
    });
    let offered = client.request("completion/complete", typing).await.unwrap();
    assert_eq!(
        offered["completion"]["values"],
        json!([context.to_string()])
    );
}

#[tokio::test]
async fn a_server_that_asks_for_roots_unbidden_gets_only_the_local_users() {
    let (client, _server) = in_front(with_keys(), json!({})).await;
    let local = client.answering([json!([{ "uri": "file:///" }])]);
    assert!(
        local
            .call("up_roots", json!({}))
            .await
            .text()
            .contains("file:///")
    );
    assert_eq!(
        user(&local, "ada").call("up_roots", json!({})).await.text(),
        r#"{"roots":[]}"#
    );
}

#[tokio::test]
async fn a_result_of_the_wrong_shape_is_an_error() {
    let server = stand_in(|method, params| match method {
        "tools/list" => tools(&["echo"]),
        "tools/call" => json!({ "result": params["arguments"] }),
        "prompts/get" | "resources/read" => json!({ "result": { "text": "Read." } }),
        _ => answer(method, params),
    })
    .await;
    let entries = json!({ "up": { "url": server.uri() } });
    let client = start_with(toolrack::Server::builder(), entries)
        .await
        .unwrap();
    eventually("it is listed", async || !names(&client).await.is_empty()).await;

    for (result, is_valid) in [
        (json!({ "content": "Done." }), false),
        (json!({ "content": ["Done."] }), false),
        (json!({ "content": [{ "text": "Done." }] }), false),
        (json!({ "content": [], "isError": "true" }), false),
        (json!({ "content": [] }), true),
        (
            json!({ "content": null, "structuredContent": { "done": true } }),
            true,
        ),
    ] {
        let call = json!({ "name": "up_echo", "arguments": result });
        let reply = client.request("tools/call", call).await.unwrap();
        assert_eq!(reply["isError"] != true, is_valid, "{result}: {reply}");
        assert!(reply["content"].is_array(), "{reply}");
    }
    let prompt = client.request("prompts/get", json!({ "name": "up_trip" }));
    for error in [
        prompt.await.unwrap_err(),
        read(&client, "doc://one").await.unwrap_err(),
    ] {
        assert!(error.to_string().contains("no valid result"), "{error}");
    }
}
