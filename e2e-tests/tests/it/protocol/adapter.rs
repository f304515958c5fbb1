//! Our tools on the transports of rmcp.

use std::sync::Arc;

use rmcp::{
    ServiceExt,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService,
        session::{local::LocalSessionManager, never::NeverSessionManager},
    },
};
use serde_json::{Value, json};
use toolrack::Builder;
use toolrack_e2e_tests::{patiently, text_of};

use super::{
    builder, http_client, legacy_call,
    rmcp_client::{Client, ERAS, over_http, text, tour, try_connect},
    serve,
};

/// rmcp's HTTP service over our handler, set up to be as stateless as our own.
pub async fn stateless(builder: Builder) -> String {
    let handler = builder.rmcp_handler().await.unwrap();
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true);
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(handler.clone()), sessions, config);
    serve(axum::Router::new().route_service("/mcp", service)).await
}

async fn over_a_pipe(builder: Builder, revision: &'static str) -> Result<Client, String> {
    let handler = builder.rmcp_handler().await.unwrap();
    let (ours, theirs) = tokio::io::duplex(4096);
    tokio::spawn(async move {
        if let Ok(running) = handler.serve(ours).await {
            running.waiting().await.unwrap();
        }
    });
    try_connect(revision, theirs).await
}

async fn post(url: &str, tool: &str, headers: &[(&str, &str)]) -> Value {
    let mut post = http_client()
        .post(url)
        .header("accept", "application/json, text/event-stream");
    for (name, value) in headers {
        post = post.header(*name, *value);
    }
    let response = post.json(&legacy_call(tool, json!({}))).send().await;
    response.unwrap().json().await.unwrap()
}

fn with_keys() -> Builder {
    builder().setting("MCP_API_KEYS", "ann:the-secret-of-ann:desk:read")
}

#[tokio::test]
async fn the_handler_serves_both_eras_on_a_pipe() {
    for revision in ERAS {
        let client = over_a_pipe(builder().local_only(), revision).await.unwrap();
        tour(&client).await;
        assert!(
            text(&client, "describe_call", json!({}))
                .await
                .starts_with("local")
        );
    }
}

#[tokio::test]
async fn with_rmcps_sessions_a_2025_client_can_be_asked_over_http() {
    let handler = builder().local_only().rmcp_handler().await.unwrap();
    let sessions = Arc::new(LocalSessionManager::default());
    let service =
        StreamableHttpService::new(move || Ok(handler.clone()), sessions, Default::default());
    let url = serve(axum::Router::new().route_service("/mcp", service)).await;
    for revision in ERAS {
        tour(&over_http(revision, url.clone()).await).await;
    }
}

#[tokio::test]
async fn a_handler_that_anyone_could_call_does_not_start() {
    let error = builder().rmcp_handler().await.err().unwrap().to_string();
    assert!(
        error.contains("exposed") && error.contains("local_only"),
        "{error}"
    );
}

#[tokio::test]
async fn over_http_the_handler_checks_keys_and_scopes() {
    let url = stateless(with_keys()).await;
    let ann = [("authorization", "Bearer the-secret-of-ann")];
    assert!(text_of(&post(&url, "describe_call", &ann).await).starts_with("key:ann"));
    assert_eq!(
        post(&url, "unlock_drawer", &ann).await["error"]["code"],
        403
    );
    for headers in [&[][..], &[("authorization", "Bearer wrong")]] {
        assert_eq!(
            post(&url, "describe_call", headers).await["error"]["code"],
            401
        );
    }
}

#[tokio::test]
async fn a_local_handler_refuses_proxies_and_other_sites() {
    let url = stateless(builder().local_only()).await;
    assert!(text_of(&post(&url, "describe_call", &[]).await).starts_with("local"));
    for (header, code) in [
        (("x-forwarded-for", "203.0.113.9"), 401),
        (("origin", "https://other.example"), 403),
    ] {
        assert_eq!(
            post(&url, "describe_call", &[header]).await["error"]["code"],
            code
        );
    }
}

#[tokio::test]
async fn on_a_pipe_an_exposed_handler_has_no_local_user() {
    for revision in ERAS {
        let refusal = over_a_pipe(with_keys(), revision).await.err().unwrap();
        assert!(refusal.contains("carries no credentials"), "{refusal}");

        let public = builder().setting("MCP_PUBLIC_DOMAINS", "desk");
        let client = over_a_pipe(public, revision).await.unwrap();
        assert!(
            text(&client, "describe_call", json!({}))
                .await
                .starts_with("anonymous")
        );
    }
}

#[tokio::test]
async fn a_cancellation_stops_the_tool() {
    let (started, mut contexts) = tokio::sync::mpsc::unbounded_channel();
    let watched = builder().local_only().middleware(move |call, next| {
        started.send(call.ctx().clone()).unwrap();
        next.run()
    });
    let client = over_a_pipe(watched, ERAS[0]).await.unwrap();
    // rmcp's client cancels a call when its future is dropped.
    let ctx = tokio::select! {
        text = text(&client, "wait_for_go", json!({})) => panic!("{text}"),
        ctx = contexts.recv() => ctx.unwrap(),
    };
    patiently("the cancellation", ctx.cancelled()).await;
}

#[tokio::test]
async fn a_task_is_started_answered_and_collected_through_rmcp() {
    let asks = |ctx: toolrack::Ctx, _: Value| async move { ctx.confirm("Sure?").await.to_string() };
    let tool = toolrack::Tool::new("desk", "export", "Asks.")
        .task()
        .handler(asks);
    let builder = builder().local_only().setting("MCP_STORE_URL", "memory:");
    let url = stateless(builder.tool(tool)).await;
    let send = async |method: &str, name: &str, mut params: Value| {
        let declared =
            json!({ "elicitation": {}, "extensions": { "io.modelcontextprotocol/tasks": {} } });
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": ERAS[0],
            "io.modelcontextprotocol/clientCapabilities": declared,
        });
        let post = (http_client().post(&url))
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", ERAS[0])
            .header("mcp-method", method)
            .header("mcp-name", name)
            .json(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        let mut reply: Value = post.send().await.unwrap().json().await.unwrap();
        assert!(reply["result"].is_object(), "{reply}");
        reply["result"].take()
    };
    let started = send("tools/call", "export", json!({ "name": "export" })).await;
    let id = started["taskId"].as_str().unwrap();
    let settled = async || loop {
        let task = send("tasks/get", id, json!({ "taskId": id })).await;
        if task["status"] != "working" {
            break task;
        }
    };
    let asked = patiently("the task", settled()).await;
    let key = asked["inputRequests"]
        .as_object()
        .unwrap()
        .keys()
        .next()
        .unwrap();
    let responses = json!({ key: super::yes() });
    send(
        "tasks/update",
        id,
        json!({ "taskId": id, "inputResponses": responses }),
    )
    .await;
    assert_eq!(
        patiently("the task", settled()).await["result"]["content"][0]["text"],
        "true"
    );
    send("tasks/cancel", id, json!({ "taskId": id })).await;
}
