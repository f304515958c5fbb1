//! Subscriptions, in both eras, on one replica and on two.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use axum::http::request::Parts;
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use toolrack::{Builder, Caller, Listing, Provider, Server, Tool, prelude::*};
use toolrack_e2e_tests::{Events, Post, legacy_request, request};

use super::serve;

/// Notes that change.
#[mcp_domain]
struct Board;

/// One person's note, which nobody else may know of.
#[mcp_resource(domain = Board, uri = "board://notes/{owner}", changes)]
async fn note(ctx: &Ctx, owner: String) -> Result<&'static str, ToolError> {
    match ctx.caller().id() == Some(&format!("user:{owner}")) {
        true => Ok("Buy milk."),
        false => Err(ToolError::not_found("No such note.")),
    }
}

/// Never changes.
#[mcp_resource(domain = Board, uri = "board://rules")]
async fn rules() -> &'static str {
    "Be kind."
}

const ADAS: &str = "board://notes/ada";
const BOBS: &str = "board://notes/bob";

/// A tool for each name, which needs the scope of that name.
#[derive(Clone, Default)]
struct Pins(Arc<Mutex<Vec<&'static str>>>);

impl Provider for Pins {
    async fn list(&self, listing: &mut Listing) -> Result<(), ToolError> {
        listing.domain("board", "");
        for name in self.0.lock().unwrap().iter() {
            let tool = Tool::new("board", format!("get_{name}"), "Gets it.").scope(*name);
            listing.add(tool.handler(|_: Ctx, _: Value| async {}));
        }
        Ok(())
    }
}

/// The bearer token is a name, and that name is its one scope. `brief`'s expires in two seconds.
fn board() -> Builder {
    let builder = Server::builder()
        .name("board", "1")
        .domains(["board"])
        .without_environment();
    builder.authenticate(async |head: Parts| {
        let name = head
            .headers
            .get("authorization")?
            .to_str()
            .ok()?
            .strip_prefix("Bearer ")?;
        let lifetime = Duration::from_secs(if name == "brief" { 2 } else { 3600 });
        let expiry = (SystemTime::UNIX_EPOCH.elapsed().ok()? + lifetime).as_secs();
        Some(
            Caller::user(name)
                .with_scopes([name])
                .with_claim("exp", expiry),
        )
    })
}

async fn running(builder: Builder) -> (Server, String) {
    let server = builder.start().await.unwrap();
    let url = serve(server.router()).await;
    (server, url)
}

/// Returns the stream, and what was accepted.
async fn listen(url: &str, name: &str, filter: Value) -> (Events, Value) {
    let listen = request(
        "watch",
        "subscriptions/listen",
        json!({ "notifications": filter }),
    );
    let mut events = Post::to(url, &listen).bearer(name).events().await;
    let mut first = events.next().await.unwrap();
    assert_eq!(first["method"], "notifications/subscriptions/acknowledged");
    (events, first["params"]["notifications"].take())
}

/// The next notification's URI, or else its method.
async fn heard(events: &mut Events) -> Value {
    let message = events.next().await.unwrap();
    message["params"]
        .get("uri")
        .unwrap_or(&message["method"])
        .clone()
}

const TOOLS_CHANGED: &str = "notifications/tools/list_changed";

#[tokio::test]
async fn a_listener_hears_only_what_it_asked_for_and_may_read() {
    let pins = Pins::default();
    let (server, url) = running(board().provider(pins.clone())).await;
    let uris = [ADAS, BOBS, "board://rules", "board://nothing"];
    let (mut ada, accepted) = listen(
        &url,
        "ada",
        json!({ "toolsListChanged": true, "resourceSubscriptions": uris }),
    )
    .await;
    assert_eq!(
        accepted,
        json!({ "toolsListChanged": true, "resourceSubscriptions": [ADAS] })
    );

    server.resource_updated(BOBS);
    pins.0.lock().unwrap().push("bob");
    server.refresh().await.unwrap();
    server.resource_updated(ADAS);
    assert_eq!(heard(&mut ada).await, ADAS);
    pins.0.lock().unwrap().push("ada");
    server.refresh().await.unwrap();
    let tag = json!({ "io.modelcontextprotocol/subscriptionId": "watch" });
    assert_eq!(
        ada.next().await.unwrap(),
        json!({ "jsonrpc": "2.0", "method": TOOLS_CHANGED, "params": { "_meta": tag } })
    );

    server.shutdown().await;
    let result = &ada.next().await.unwrap()["result"];
    assert_eq!(
        (
            &result["resultType"],
            &result["_meta"]["io.modelcontextprotocol/subscriptionId"]
        ),
        (&json!("complete"), &json!("watch"))
    );
}

#[tokio::test]
async fn only_what_changes_is_advertised() {
    let discover = request(1, "server/discover", json!({}));
    let (_server, url) = running(board()).await;
    let offered =
        &Post::to(&url, &discover).bearer("ada").send().await.json()["result"]["capabilities"];
    assert_eq!(
        (&offered["tools"], &offered["resources"]),
        (&json!({}), &json!({ "subscribe": true }))
    );
    let (_server, url) = running(board().provider(Pins::default())).await;
    let offered =
        &Post::to(&url, &discover).bearer("ada").send().await.json()["result"]["capabilities"];
    assert_eq!(offered["tools"], json!({ "listChanged": true }));

    let fixed = super::desk().http().await;
    let listen = request(1, "subscriptions/listen", json!({ "notifications": {} }));
    assert_eq!(
        fixed.post("/mcp", &listen).send().await.json()["error"]["code"],
        -32601
    );
}

#[tokio::test]
async fn listeners_are_bounded_hold_no_slot_and_end_with_their_token() {
    let limited = board()
        .setting("MCP_MAX_WAITING", "1")
        .setting("MCP_MAX_IN_FLIGHT", "1");
    let (_server, url) = running(limited).await;
    let (mut brief, _) = listen(&url, "brief", json!({})).await;
    let another = request(1, "subscriptions/listen", json!({ "notifications": {} }));
    let refused = Post::to(&url, &another).bearer("ada").send().await;
    assert!(
        refused.status == 503 && refused.text().contains("MCP_MAX_WAITING"),
        "{refused:?}"
    );
    let read = request(1, "resources/read", json!({ "uri": ADAS }));
    assert_eq!(Post::to(&url, &read).bearer("ada").send().await.status, 200);
    assert_eq!(
        brief.next().await.unwrap()["result"]["resultType"],
        "complete"
    );

    let uris: Vec<_> = (0..101).map(|n| format!("board://notes/{n}")).collect();
    let greedy = request(
        1,
        "subscriptions/listen",
        json!({ "notifications": { "resourceSubscriptions": uris } }),
    );
    assert!(
        Post::to(&url, &greedy)
            .bearer("ada")
            .send()
            .await
            .text()
            .contains("100 resources")
    );
}

#[tokio::test(start_paused = true)]
async fn a_listener_that_does_not_read_is_sent_each_change_once_and_then_dropped() {
    use futures_util::StreamExt;
    use tower::ServiceExt;

    let server = board().start().await.unwrap();
    let listen = request(
        1,
        "subscriptions/listen",
        json!({ "notifications": { "resourceSubscriptions": [ADAS] } }),
    );
    let post = axum::http::Request::post("/mcp")
        .header("content-type", "application/json")
        .header("accept", "text/event-stream")
        .header("authorization", "Bearer ada")
        .header("mcp-protocol-version", "2026-07-28")
        .header("mcp-method", "subscriptions/listen");
    let response = server
        .router()
        .oneshot(post.body(listen.to_string()).unwrap())
        .await
        .unwrap();
    let mut chunks = response.into_body().into_data_stream();
    chunks.next().await.unwrap().unwrap();

    (0..10_000).for_each(|_| server.resource_updated(ADAS));
    assert!(chunks.next().await.unwrap().unwrap().starts_with(b"event"));
    assert_eq!(chunks.next().await.unwrap().unwrap(), ":\n\n");

    server.resource_updated(ADAS);
    tokio::time::sleep(Duration::from_secs(31)).await;
    server.resource_updated(ADAS);
    assert!(chunks.next().await.is_none());
}

#[tokio::test]
async fn a_change_reaches_listeners_of_both_eras_on_another_replica_after_its_own_refresh() {
    let (folder, pins) = (TempDir::new().unwrap(), Pins::default());
    let store = format!("sqlite://{}/store.db", folder.path().display());
    let replica = || {
        running(
            board()
                .provider(pins.clone())
                .setting("MCP_STORE_URL", &store),
        )
    };
    let ((first, first_url), (_second, second_url)) = tokio::join!(replica(), replica());

    let hello = legacy_request(0, "initialize", json!({ "protocolVersion": "2025-11-25" }));
    let session = Post::to(&first_url, &hello).bearer("ada").send().await;
    let in_session = |url: &str, message: &Value| {
        Post::to(url, message)
            .bearer("ada")
            .header("mcp-session-id", session.header("mcp-session-id"))
    };
    let subscribe = |uri| {
        in_session(
            &first_url,
            &legacy_request(1, "resources/subscribe", json!({ "uri": uri })),
        )
        .send()
    };
    let mut old = in_session(&second_url, &hello)
        .method(Method::GET)
        .body("")
        .events()
        .await;
    assert_eq!(subscribe(BOBS).await.json()["error"]["code"], -32002);
    assert_eq!(subscribe(ADAS).await.json()["result"], json!({}));
    let (mut new, _) = listen(&second_url, "ada", json!({ "toolsListChanged": true })).await;

    // The other replica learns of the subscription a moment later.
    let updating = async {
        loop {
            first.resource_updated(ADAS);
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::select! {
        uri = heard(&mut old) => assert_eq!(uri, ADAS),
        () = updating => {}
    }
    pins.0.lock().unwrap().push("ada");
    first.refresh().await.unwrap();
    assert_eq!(heard(&mut new).await, TOOLS_CHANGED);
    let listed = in_session(&second_url, &legacy_request(2, "tools/list", json!({})))
        .send()
        .await;
    assert_eq!(listed.json()["result"]["tools"][0]["name"], "get_ada");
    while heard(&mut old).await != TOOLS_CHANGED {}
}

#[tokio::test]
async fn stdio_has_both_kinds_of_subscription() {
    let mut server = crate::fixture("yard").stdio();
    let touch = legacy_request(9, "tools/call", json!({ "name": "move_crate" }));
    let located = |method| legacy_request(1, method, json!({ "uri": "yard://crate" }));
    server.initialize("2025-11-25", json!({})).await;
    assert_eq!(
        server.exchange(&located("resources/subscribe")).await["result"],
        json!({})
    );
    let both = [server.exchange(&touch).await, server.next().await.unwrap()];
    assert!(
        both.iter()
            .any(|message| message["params"]["uri"] == "yard://crate"),
        "{both:?}"
    );
    assert_eq!(
        server.exchange(&located("resources/unsubscribe")).await["result"],
        json!({})
    );

    let listen = request(
        5,
        "subscriptions/listen",
        json!({ "notifications": { "resourceSubscriptions": ["yard://crate"] } }),
    );
    server.exchange(&listen).await;
    let both = [server.exchange(&touch).await, server.next().await.unwrap()];
    assert!(
        both.iter().any(
            |message| message["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"] == 5
        ),
        "{both:?}"
    );
    let (rest, finished) = server.finish().await;
    assert!(
        rest.len() == 1 && rest[0]["id"] == 5 && finished.status.success(),
        "{rest:?}"
    );
}

#[tokio::test]
async fn a_listener_on_another_replica_follows_its_own_tasks_to_their_end() {
    let (folder, go) = (
        TempDir::new().unwrap(),
        Arc::new(tokio::sync::Notify::new()),
    );
    let replica = || {
        let go = go.clone();
        let export =
            Tool::new("board", "export", "Waits.")
                .task()
                .handler(move |ctx: Ctx, _: Value| {
                    let go = go.clone();
                    async move {
                        go.notified().await;
                        ctx.progress(1, 2, "Halfway");
                        go.notified().await;
                        "Exported."
                    }
                });
        let store = format!("sqlite://{}", folder.path().join("store.db").display());
        running(board().tool(export).setting("MCP_STORE_URL", store))
    };
    let ((_one, one), (_two, two)) = (replica().await, replica().await);
    let extended = |method, params| {
        let declared = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
        super::with_meta(
            request("watch", method, params),
            "clientCapabilities",
            declared,
        )
    };
    let call = extended("tools/call", json!({ "name": "export" }));
    let id = Post::to(&one, &call).bearer("ada").send().await.json()["result"]["taskId"].take();

    let filter = json!({ "notifications": { "taskIds": [id, "unknown"] } });
    let undeclared = request(1, "subscriptions/listen", filter.clone());
    let refused = Post::to(&two, &undeclared).bearer("ada").send().await;
    assert_eq!(refused.json()["error"]["code"], -32021);
    let listen = extended("subscriptions/listen", filter);
    let mut bob = Post::to(&two, &listen).bearer("bob").events().await;
    assert_eq!(
        bob.next().await.unwrap()["params"]["notifications"],
        json!({})
    );
    let mut ada = Post::to(&two, &listen).bearer("ada").events().await;
    assert_eq!(
        ada.next().await.unwrap()["params"]["notifications"],
        json!({ "taskIds": [id] })
    );

    for (pointer, expected) in [
        ("/params/status", "working"),
        ("/params/statusMessage", "Halfway (1 of 2)"),
        ("/params/result/content/0/text", "Exported."),
    ] {
        let message = ada.next().await.unwrap();
        assert_eq!(message["method"], "notifications/tasks");
        assert_eq!(
            message["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"],
            "watch"
        );
        assert_eq!(
            message.pointer(pointer),
            Some(&json!(expected)),
            "{message}"
        );
        go.notify_one();
    }
}
