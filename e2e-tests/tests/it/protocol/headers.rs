//! Mirrored headers, and the status of each kind of refusal.

use reqwest::Method;
use serde_json::{Value, json};
use toolrack_e2e_tests::{MODERN, Post, legacy_request, request};

use super::{call, desk, legacy_call, with_meta};

async fn outcome(post: Post) -> (u16, Option<i64>) {
    let reply = post.send().await;
    (reply.status, reply.json()["error"]["code"].as_i64())
}

const SERVED: (u16, Option<i64>) = (200, None);
const MISMATCH: (u16, Option<i64>) = (400, Some(-32020));

#[tokio::test]
async fn the_standard_headers_must_be_there_and_match_the_body() {
    let server = desk().http().await;
    let post = server.call("/mcp", "double_number", json!({ "number": 1 }));
    for (name, wrong) in [
        ("mcp-protocol-version", "2025-11-25"),
        ("mcp-method", "Tools/Call"),
        ("mcp-name", "show_everything"),
        ("mcp-name", "=?base64?not base64?="),
    ] {
        assert_eq!(
            outcome(post.clone().header(name, wrong)).await,
            MISMATCH,
            "{name}"
        );
        assert_eq!(
            outcome(post.clone().without(name)).await,
            MISMATCH,
            "{name}"
        );
    }
    let encoded = post.header("mcp-name", "=?base64?ZG91YmxlX251bWJlcg==?=");
    assert_eq!(outcome(encoded).await, SERVED);

    let read = server.post(
        "/mcp",
        &request(1, "resources/read", json!({ "uri": "desk://motto" })),
    );
    assert_eq!(
        outcome(read.header("mcp-name", "desk://stamp")).await,
        MISMATCH
    );
}

#[tokio::test]
async fn a_mirrored_argument_must_match_its_header() {
    let server = desk().http().await;
    for (arguments, header, sent, expected) in [
        (json!({ "region": "eu" }), "region", Some("eu"), SERVED),
        (
            json!({ "region": "é" }),
            "region",
            Some("=?base64?w6k=?="),
            SERVED,
        ),
        (json!({ "region": "" }), "region", Some(""), SERVED),
        (json!({ "region": null }), "region", None, SERVED),
        (json!({ "shard": -42 }), "shard", Some("-42.0"), SERVED),
        (json!({ "urgent": true }), "urgent", Some("true"), SERVED),
        (
            json!({ "target": { "tenant": "a" } }),
            "tenant",
            Some("a"),
            SERVED,
        ),
        (json!({ "target": "" }), "tenant", None, SERVED),
        (json!({ "region": "eu" }), "region", Some("EU"), MISMATCH),
        (json!({ "region": "eu" }), "region", None, MISMATCH),
        (json!({}), "region", Some("eu"), MISMATCH),
        (
            json!({ "shard": 9007199254740993u64 }),
            "shard",
            Some("9007199254740992"),
            MISMATCH,
        ),
        (json!({ "urgent": true }), "urgent", Some("True"), MISMATCH),
        (
            json!({ "target": { "tenant": "a" } }),
            "tenant",
            Some("b"),
            MISMATCH,
        ),
        (
            json!({ "target": r#"{"tenant":"a"}"# }),
            "tenant",
            None,
            MISMATCH,
        ),
    ] {
        let mut post = server.call("/mcp", "route_parcel", arguments.clone());
        if let Some(sent) = sent {
            post = post.header(&format!("mcp-param-{header}"), sent);
        }
        assert_eq!(outcome(post).await, expected, "{arguments} with {sent:?}");
    }
    let of_2025 = server.post(
        "/mcp",
        &legacy_call("route_parcel", json!({ "region": "eu" })),
    );
    assert_eq!(outcome(of_2025).await, SERVED);
}

#[tokio::test]
async fn each_refusal_has_its_status_and_code() {
    let server = desk().http().await;
    let list = request(1, "tools/list", json!({}));
    let bare = |method| request(1, method, json!({}));
    for (message, status, code) in [
        (
            with_meta(list.clone(), "protocolVersion", json!("2099-01-01")),
            400,
            -32022,
        ),
        (
            with_meta(list.clone(), "clientCapabilities", Value::Null),
            400,
            -32602,
        ),
        (legacy_request(1, "server/discover", json!({})), 400, -32602),
        (bare("tools/dance"), 404, -32601),
        (bare("ping"), 404, -32601),
        (bare("initialize"), 404, -32601),
        (bare("subscriptions/listen"), 200, -32602),
        (legacy_request(1, "tools/dance", json!({})), 200, -32601),
        (call("no_such_tool", json!({})), 200, -32602),
        (call("double_number", json!([1])), 200, -32602),
        (bare("tools/call"), 200, -32602),
        (
            request(1, "tools/list", json!({ "cursor": "2" })),
            200,
            -32602,
        ),
        (
            json!({ "jsonrpc": "2.0", "id": null, "method": "ping" }),
            400,
            -32600,
        ),
        (
            json!({ "jsonrpc": "1.0", "id": 1, "method": "ping" }),
            400,
            -32600,
        ),
        (
            json!({ "jsonrpc": "2.0", "id": 1, "result": {} }),
            400,
            -32600,
        ),
    ] {
        let post = server.post("/mcp", &message);
        assert_eq!(outcome(post).await, (status, Some(code)), "{message}");
    }
    let post = server.post("/mcp", &list);
    assert_eq!(outcome(post.clone().body("{")).await, (400, Some(-32700)));
    assert_eq!(
        outcome(post.header("content-type", "text/plain")).await,
        (415, Some(415))
    );
    let no_meta = server.post("/mcp", &legacy_request(1, "tools/list", json!({})));
    let no_meta = no_meta.header("mcp-protocol-version", MODERN);
    assert_eq!(outcome(no_meta).await, (400, Some(-32602)));
    for method in [Method::GET, Method::DELETE] {
        assert_eq!(server.bare(method, "/mcp").send().await.status, 405);
    }
}

#[tokio::test]
async fn a_notification_is_accepted_and_a_session_id_ignored() {
    let server = desk().http().await;
    let notification = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
    let reply = server.post("/mcp", &notification).send().await;
    assert_eq!((reply.status, &*reply.body), (202, ""));

    let post = server.call("/mcp", "double_number", json!({ "number": 1 }));
    let reply = post.header("mcp-session-id", "stale").send().await;
    assert_eq!((reply.status, reply.header("mcp-session-id")), (200, ""));
}
