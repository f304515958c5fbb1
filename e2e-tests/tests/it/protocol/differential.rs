//! The same requests go to our endpoint and to rmcp's `StreamableHttpService` over our handler.
//! rmcp then does its own parsing, header checks, version shaping, statuses and framing.

use serde_json::{Value, json};
use toolrack_e2e_tests::{MODERN, Post, Reply, legacy_request, request};

use super::{
    adapter::stateless, answered, builder, call, legacy_call, serve, with_forms, with_meta,
    with_progress, yes,
};

struct Pair {
    ours: String,
    theirs: String,
}

impl Pair {
    async fn start() -> Self {
        let key = "a key that both of the endpoints share";
        let builder = || builder().local_only().setting("MCP_STATE_KEY", key);
        Self {
            ours: serve(builder().router().await.unwrap()).await,
            theirs: stateless(builder()).await,
        }
    }

    async fn send(&self, message: &Value, change: impl Fn(Post) -> Post) -> (Reply, Reply) {
        let send = |url: &str| change(Post::to(url, message)).send();
        tokio::join!(send(&self.ours), send(&self.theirs))
    }

    /// Describes the difference, if there is one.
    async fn compare(&self, message: &Value, change: impl Fn(Post) -> Post) -> Option<String> {
        let (ours, theirs) = self.send(message, change).await;
        let (ours, theirs) = (essence(&ours), essence(&theirs));
        (ours != theirs).then(|| format!("{message}\n  ours: {ours}\n  rmcp: {theirs}\n"))
    }
}

/// A response, less an error's wording and the state's expiry.
fn essence(reply: &Reply) -> Value {
    let content_type = reply.header("content-type");
    if !content_type.contains("json") && !content_type.contains("event-stream") {
        return json!([reply.status]);
    }
    let mut messages = reply.messages();
    for message in &mut messages {
        if let Some(error) = message.get_mut("error") {
            *error = error["code"].take();
        }
        if let Some(state) = message.pointer_mut("/result/requestState") {
            *state = true.into();
        }
        // rmcp spells out the default mode of a question.
        let questions = message.pointer_mut("/result/inputRequests");
        for question in questions
            .and_then(Value::as_object_mut)
            .into_iter()
            .flatten()
        {
            let mode = &mut question.1["params"]["mode"];
            if mode.is_null() {
                *mode = "form".into();
            }
        }
        // rmcp writes every progress number as a float.
        for number in ["/params/progress", "/params/total"] {
            if let Some(number) = message.pointer_mut(number) {
                *number = number.as_f64().into();
            }
        }
    }
    json!([reply.status, content_type, messages])
}

#[track_caller]
fn assert_none(differences: Vec<String>) {
    assert!(differences.is_empty(), "{}", differences.concat());
}

#[tokio::test]
async fn every_method_agrees_in_every_revision() {
    let pair = Pair::start().await;
    let tool = |name, arguments| {
        (
            "tools/call",
            json!({ "name": name, "arguments": arguments }),
        )
    };
    let read = |uri| ("resources/read", json!({ "uri": uri }));
    let typing = json!({
        "ref": { "type": "ref/resource", "uri": "desk://drawers/{drawer}/{sheet}" },
        "argument": { "name": "sheet", "value": "1" },
        "context": { "arguments": { "drawer": "top" } },
    });
    let requests = [
        ("tools/list", json!({})),
        ("tools/list", json!({ "cursor": "2" })),
        ("prompts/list", json!({})),
        ("resources/list", json!({})),
        ("resources/templates/list", json!({})),
        tool("double_number", json!({ "number": 2 })),
        tool("double_number", json!({ "number": "two" })),
        tool("double_number", json!([2])),
        tool("show_everything", json!({})),
        tool("log_thrice", json!({})),
        tool("book_flight", json!({})),
        tool("no_such_tool", json!({})),
        (
            "tools/call",
            json!({ "name": "report_steps", "arguments": { "steps": [1, 2], "total": 2 }, "_meta": { "progressToken": 5 } }),
        ),
        (
            "prompts/get",
            json!({ "name": "draft_letter", "arguments": { "to": "Ann", "pages": "2" } }),
        ),
        ("prompts/get", json!({ "name": "draft_letter" })),
        ("prompts/get", json!({ "name": "recite_motto" })),
        read("desk://motto"),
        read("desk://stamp"),
        read("desk://drawers/top/3"),
        read("desk://nothing"),
        ("completion/complete", typing),
        ("ping", json!({})),
        ("logging/setLevel", json!({ "level": "debug" })),
        ("resources/subscribe", json!({ "uri": "desk://motto" })),
        ("tools/dance", json!({})),
    ];
    let mut differences = Vec::new();
    for revision in [MODERN, "2025-11-25", "2025-06-18", "2025-03-26"] {
        for (method, params) in requests.clone() {
            let message = match revision {
                MODERN => request("a", method, params),
                _ => legacy_request(1, method, params),
            };
            let versioned = |post: Post| post.header("mcp-protocol-version", revision);
            differences.extend(pair.compare(&message, versioned).await);
        }
    }
    assert_none(differences);
}

#[tokio::test]
async fn handshakes_and_malformed_requests_agree() {
    let pair = Pair::start().await;
    let hello = |revision| {
        let client = json!({ "name": "test", "version": "1" });
        let params =
            json!({ "protocolVersion": revision, "capabilities": {}, "clientInfo": client });
        legacy_request(0, "initialize", params)
    };
    let list = request(1, "tools/list", json!({}));
    let mut differences = Vec::new();
    for message in [
        request(1, "server/discover", json!({})),
        hello("2025-11-25"),
        hello("2025-03-26"),
        hello("2024-11-05"),
        request(1, "initialize", json!({})),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 1, "result": {} }),
        with_meta(list.clone(), "protocolVersion", json!("2099-01-01")),
        with_meta(list, "clientCapabilities", Value::Null),
        with_meta(call("log_thrice", json!({})), "logLevel", json!("info")),
        with_progress(with_forms(call("buy_item", json!({ "item": "ink" })))),
    ] {
        differences.extend(pair.compare(&message, |post| post).await);
    }
    assert_none(differences);
}

#[tokio::test]
async fn header_checks_agree() {
    let pair = Pair::start().await;
    let message = call("route_parcel", json!({ "region": "é" }));
    let right = |post: Post| post.header("mcp-param-region", "=?base64?w6k=?=");
    let mut differences = Vec::from_iter(pair.compare(&message, right).await);
    let needless = call("route_parcel", json!({}));
    differences.extend(pair.compare(&needless, right).await);
    let packed = call("route_parcel", json!({ "target": r#"{"tenant":"a"}"# }));
    differences.extend(pair.compare(&packed, |post| post).await);
    for name in [
        "mcp-protocol-version",
        "mcp-method",
        "mcp-name",
        "mcp-param-region",
    ] {
        differences.extend(
            pair.compare(&message, |post| right(post).without(name))
                .await,
        );
        differences.extend(
            pair.compare(&message, |post| right(post).header(name, "2025-11-25"))
                .await,
        );
    }
    assert_none(differences);
}

#[tokio::test]
async fn either_side_takes_the_others_next_round() {
    let pair = Pair::start().await;
    let request = with_forms(call("sell_item", json!({ "item": "ink" })));
    let (ours, theirs) = pair.send(&request, |post| post).await;
    for asked in [ours, theirs] {
        let next = answered(&request, &asked.json(), yes());
        let (ours, theirs) = pair.send(&next, |post| post).await;
        assert_eq!(ours.text(), r#"{"result":true}"#);
        assert_eq!(ours.json(), theirs.json());
    }
}

/// docs/reference/protocol.md has the same list.
#[tokio::test]
async fn these_differences_are_deliberate() {
    let pair = Pair::start().await;
    let outcome = |reply: Reply| {
        let body: Value = serde_json::from_str(&reply.body).unwrap_or_default();
        (reply.status, body["error"]["code"].as_i64())
    };
    let double = call("double_number", json!({ "number": 2 }));
    let served = (200, None);
    let mut differences = Vec::new();
    for (what, message, header, ours, theirs) in [
        (
            "any Accept is served",
            double.clone(),
            Some(("accept", "*/*")),
            served,
            (406, None),
        ),
        (
            "null arguments are none",
            call("show_everything", Value::Null),
            None,
            served,
            (200, Some(-32602)),
        ),
        (
            "2025-03-26 has batches",
            json!([legacy_call("show_everything", json!({}))]),
            None,
            served,
            (400, Some(-32600)),
        ),
        (
            "ill-typed params are invalid params",
            legacy_request(1, "resources/read", json!({ "uri": 7 })),
            None,
            (200, Some(-32602)),
            (200, Some(-32601)),
        ),
        (
            "a refusal has its HTTP status",
            double.clone(),
            Some(("via", "proxy")),
            (401, Some(401)),
            (200, Some(401)),
        ),
    ] {
        let change = |post: Post| match header {
            Some((name, value)) => post.header(name, value),
            None => post,
        };
        let replies = pair.send(&message, change).await;
        let found = (outcome(replies.0), outcome(replies.1));
        differences.extend((found != (ours, theirs)).then(|| format!("{what}: {found:?}\n")));
    }
    assert_none(differences);
}
