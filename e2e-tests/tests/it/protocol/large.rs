//! Tool search and cut results, where the transport or the process makes a difference.

use serde_json::{Value, json};
use toolrack_e2e_tests::{Post, text_of};

use super::{adapter, builder, call, desk, pluck};
use crate::fixture;

fn parcel() -> Value {
    json!({ "name": "route_parcel", "arguments": { "region": "eu" } })
}

const ROUTED: &str = r#"Some("eu") None None None"#;

#[tokio::test]
async fn a_proxied_call_needs_no_mirrored_header_and_may_not_send_a_false_one() {
    let server = desk().env("MCP_TOOL_SEARCH", "true").http().await;
    let post = server.call("/mcp", "call_write_tool", parcel());
    assert_eq!(post.clone().send().await.text(), ROUTED);
    assert_eq!(
        post.clone()
            .header("mcp-param-region", "eu")
            .send()
            .await
            .text(),
        ROUTED
    );
    for (header, value) in [("mcp-param-region", "us"), ("mcp-name", "route_parcel")] {
        assert_eq!(post.clone().header(header, value).send().await.status, 400);
    }
}

#[tokio::test]
async fn search_works_on_stdio_and_through_rmcp() {
    let mut server = desk().env("MCP_TOOL_SEARCH", "true").stdio();
    let found = server
        .call("search_tools", json!({ "query": "parcels" }))
        .await;
    let found: Value = serde_json::from_str(text_of(&found)).unwrap();
    assert_eq!(pluck(&found, "name"), ["route_parcel"]);
    assert_eq!(
        text_of(&server.call("call_write_tool", parcel()).await),
        ROUTED
    );

    let url = adapter::stateless(builder().setting("MCP_TOOL_SEARCH", "true").local_only()).await;
    let reply = Post::to(&url, &call("call_write_tool", parcel()))
        .send()
        .await;
    assert_eq!(reply.text(), ROUTED);
}

#[tokio::test]
async fn a_domains_endpoint_reaches_only_its_own_tools_and_results() {
    let program = fixture("desk,yard").env("MCP_TOOL_SEARCH", "true");
    let server = program.env("MCP_MAX_RESULT_CHARS", "500").http().await;
    let ask = async |path, tool, arguments| server.call(path, tool, arguments).send().await.text();
    let found = ask("/yard/mcp", "search_tools", json!({ "query": "parcel" })).await;
    assert!(found.starts_with("No tool matches"), "{found}");
    assert!(
        ask("/yard/mcp", "call_write_tool", parcel())
            .await
            .starts_with("NOT_FOUND")
    );

    let echo = server.call(
        "/yard/mcp",
        "echo_loudly",
        json!({ "text": "x".repeat(600) }),
    );
    let cut = echo.send().await.body;
    let handle = cut
        .split(' ')
        .find(|word| word.starts_with("rest_"))
        .unwrap();
    for (path, start) in [
        ("/yard/mcp", "xxx"),
        ("/mcp", "xxx"),
        ("/desk/mcp", "NOT_FOUND"),
    ] {
        let rest = ask(path, "read_result", json!({ "handle": handle })).await;
        assert!(rest.starts_with(start), "{path}: {rest}");
    }
}

#[tokio::test]
async fn a_long_result_without_a_budget_is_sent_whole_and_logged_once() {
    let mut server = fixture("yard").stdio();
    for length in [50_000, 50_001, 60_000] {
        let reply = server
            .call("echo_loudly", json!({ "text": "é".repeat(length) }))
            .await;
        assert_eq!(text_of(&reply).chars().count(), length);
    }
    let log = server.finish().await.1.stderr;
    let advice: Vec<_> = log
        .lines()
        .filter(|line| line.contains("max_result"))
        .collect();
    assert!(
        matches!(advice[..], [only] if only.contains("50001")),
        "{log}"
    );
}

#[tokio::test]
async fn the_call_command_prints_the_whole_result() {
    let (text, program) = (
        "x".repeat(2000),
        fixture("yard").env("MCP_MAX_RESULT_CHARS", "500"),
    );
    let called = program
        .args(["call", "echo_loudly", &format!("text={text}")])
        .run()
        .await;
    assert_eq!(called.stdout.trim_end(), text);
}
