//! The routes, the log, and what real clients send over HTTP.

use std::time::SystemTime;

use reqwest::Method;
use serde_json::{Value, json};
use toolrack_e2e_tests::{legacy_request, request};

use crate::fixture;

fn hello() -> Value {
    json!({ "text": "hello" })
}

#[cfg(unix)]
#[tokio::test]
async fn startup_prints_each_route() {
    let server = fixture("vacant,lab").http().await;
    server.process.signal("INT");
    let finished = server.process.finish().await;
    assert!(
        finished.stdout.starts_with("  /lab/mcp (") && finished.status.success(),
        "{finished:?}"
    );
    assert!(
        finished
            .stdout
            .ends_with(" tools registered)\n  /vacant/mcp (0 tools registered)\n")
    );
}

#[tokio::test]
async fn a_route_serves_its_own_domain_alone() {
    let server = fixture("lab,vacant").http().await;
    for route in ["/lab/mcp", "/lab/mcp/", "/mcp", "/mcp/"] {
        assert_eq!(
            server.call(route, "echo_text", hello()).send().await.text(),
            "hello"
        );
    }
    let elsewhere = server
        .call("/vacant/mcp", "echo_text", hello())
        .send()
        .await;
    assert_eq!(
        (elsewhere.json()["error"]["code"].clone(), elsewhere.text()),
        (json!(-32602), "Unknown tool `echo_text`.".to_owned())
    );
    let listed = server
        .post("/vacant/mcp", &request(1, "tools/list", json!({})))
        .send()
        .await;
    assert_eq!(listed.json()["result"]["tools"], json!([]));
    assert_eq!(
        server
            .call("/vault/mcp", "echo_text", hello())
            .send()
            .await
            .status,
        404
    );
    assert_eq!(
        server
            .get("/health")
            .header("host", "10.example")
            .send()
            .await
            .status,
        200
    );
}

#[tokio::test]
async fn the_catalog_shows_disabled_and_deprecated_tools() {
    let server = fixture("lab,vacant").http().await;
    let catalog = server.get("/").send().await.json();
    let tools = catalog["tools"].as_array().unwrap();
    let tool = |name| tools.iter().find(|tool| tool["name"] == name).unwrap();
    assert_eq!(
        *tool("old_echo"),
        json!({
            "domain": "lab", "route": "/lab/mcp", "name": "old_echo", "title": "Old Echo",
            "description": "[DEPRECATED] use echo_text\n\nStill answers.", "deprecated": true, "enabled": true,
        })
    );
    assert_eq!(tool("use_key")["enabled"], false);
    assert_eq!(
        catalog["servers"],
        json!([
            { "domain": "lab", "route": "/lab/mcp", "tools": tools.len() - 1 },
            { "domain": "vacant", "route": "/vacant/mcp", "tools": 0 },
        ])
    );
    server.process.logged("Set LAB_KEY").await;
}

#[tokio::test]
async fn each_call_logs_one_line_without_its_arguments() {
    let server = fixture("lab").http().await;
    server.call("/mcp", "old_echo", hello()).send().await;
    let line = server.process.logged("old_echo").await;
    assert!(
        line.contains(r#"domain="lab" tool="old_echo" outcome="ok" elapsed_ms="#),
        "{line}"
    );
    assert!(
        line.contains("deprecated=true") && !line.contains("hello"),
        "{line}"
    );
}

#[tokio::test]
async fn a_line_has_its_own_time_and_that_of_its_call() {
    let server = fixture("lab").env("TOKIO_WORKER_THREADS", "1").http().await;
    let sleep = json!({ "ms": 1100 });
    for (tool, arguments, least) in [("echo_text", hello(), 0.0), ("sleep_for", sleep, 1100.0)] {
        let before = SystemTime::now();
        server.call("/mcp", tool, arguments).send().await;
        let (after, line) = (SystemTime::now(), server.process.logged(tool).await);
        let (time, rest) = line.split_once("  INFO ").unwrap();
        assert_eq!(time.len(), "2026-07-28T09:30:00.000000Z".len());
        assert!(
            (before..after).contains(&humantime::parse_rfc3339(time).unwrap()),
            "{line}"
        );
        let elapsed = rest
            .split(' ')
            .find_map(|field| field.strip_prefix("elapsed_ms="));
        let ms: f64 = elapsed.unwrap().parse().unwrap();
        assert_eq!(elapsed.unwrap(), format!("{ms:?}"));
        let most = after.duration_since(before).unwrap().as_secs_f64() * 1000.0;
        assert!((least..most).contains(&ms), "{line}");
    }
}

#[tokio::test]
async fn a_panic_is_logged_under_the_id_that_the_client_gets() {
    let server = fixture("lab").http().await;
    let text = server
        .call("/mcp", "panic_now", json!({}))
        .send()
        .await
        .text();
    assert!(
        text.starts_with("INTERNAL_ERROR") && !text.contains("fire"),
        "{text}"
    );
    let id = text.trim_end_matches('.').rsplit(' ').next().unwrap();
    assert!(
        server
            .process
            .logged(id)
            .await
            .contains("the lab is on fire")
    );
    server.process.logged(r#"outcome="panic""#).await;
    assert_eq!(
        server
            .call("/mcp", "echo_text", hello())
            .send()
            .await
            .text(),
        "hello"
    );
}

#[tokio::test]
async fn any_accept_header_gets_json() {
    let server = fixture("lab").http().await;
    for accept in ["*/*", "application/json", ""] {
        let reply = server
            .call("/mcp", "echo_text", hello())
            .header("accept", accept)
            .send()
            .await;
        assert_eq!(
            (reply.status, reply.header("content-type")),
            (200, "application/json")
        );
    }
}

#[tokio::test]
async fn missing_or_null_arguments_are_an_empty_object() {
    let server = fixture("lab").http().await;
    for params in [
        json!({ "name": "print_noise" }),
        json!({ "name": "print_noise", "arguments": null }),
    ] {
        let reply = server
            .post("/mcp", &legacy_request(1, "tools/call", params))
            .send()
            .await;
        assert_eq!(reply.text(), "printed");
    }
}

#[tokio::test]
async fn a_public_host_works_once_the_setting_that_its_refusal_names_is_set() {
    let server = fixture("lab").http().await;
    let refused = server
        .call("/mcp", "echo_text", hello())
        .header("host", "mcp.example.com")
        .send()
        .await;
    assert!(
        refused.status == 403 && refused.text().contains("MCP_PUBLIC_URL"),
        "{refused:?}"
    );

    let server = fixture("lab")
        .env("MCP_PUBLIC_URL", "https://mcp.example.com/")
        .env("MCP_PUBLIC_DOMAINS", "lab")
        .http()
        .await;
    let call = server
        .call("/mcp", "echo_text", hello())
        .header("host", "MCP.example.com");
    assert_eq!(
        call.header("origin", "https://mcp.example.com")
            .send()
            .await
            .text(),
        "hello"
    );
}

#[tokio::test]
async fn a_foreign_origin_is_refused() {
    let server = fixture("lab").http().await;
    for origin in [
        "https://evil.example",
        "null",
        "http://localhost.evil.example",
    ] {
        let refused = server
            .call("/mcp", "echo_text", hello())
            .header("origin", origin)
            .send()
            .await;
        assert!(
            refused.status == 403 && refused.text().contains("MCP_ALLOWED_ORIGINS"),
            "{refused:?}"
        );
        assert_eq!(refused.header("access-control-allow-origin"), "");
    }
}

#[tokio::test]
async fn a_preflight_needs_no_token_and_a_challenge_is_readable() {
    let origin = "https://app.example.com";
    let server = fixture("lab")
        .env("MCP_API_KEYS", "ci:0123456789abcdef")
        .env("MCP_ALLOWED_ORIGINS", origin)
        .http()
        .await;
    let wanted = "authorization,mcp-method,mcp-name,mcp-param-region,mcp-protocol-version";
    let preflight = server
        .bare(Method::OPTIONS, "/lab/mcp")
        .header("origin", origin);
    let preflight = preflight
        .header("access-control-request-method", "POST")
        .header("access-control-request-headers", wanted)
        .send()
        .await;
    assert_eq!(
        (
            preflight.status,
            preflight.header("access-control-allow-headers")
        ),
        (200, wanted)
    );

    let refused = server
        .call("/lab/mcp", "echo_text", hello())
        .header("origin", origin)
        .send()
        .await;
    assert_eq!(
        (
            refused.status,
            refused.header("access-control-allow-origin")
        ),
        (401, origin)
    );
    assert!(
        refused
            .header("access-control-expose-headers")
            .contains("www-authenticate")
    );
}

#[tokio::test]
async fn lists_carry_cache_hints_that_are_private_unless_everyone_gets_the_same() {
    let public = fixture("lab").env("MCP_PUBLIC_DOMAINS", "lab");
    for (program, scope) in [(fixture("lab"), "private"), (public, "public")] {
        let server = program.http().await;
        let list = server
            .post("/lab/mcp", &request(1, "tools/list", json!({})))
            .send()
            .await
            .json();
        let result = &list["result"];
        assert_eq!(
            (&result["resultType"], &result["cacheScope"]),
            (&json!("complete"), &json!(scope))
        );
        assert!(result["ttlMs"].is_u64());
        let names: Vec<_> = result["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].as_str())
            .collect();
        assert!(names.is_sorted() && !names.contains(&Some("use_key")));
    }
}

#[tokio::test]
async fn a_port_that_is_taken_is_named() {
    let first = fixture("lab").http().await;
    let second = fixture("lab")
        .env("MCP_PORT", first.port.to_string())
        .run()
        .await;
    assert!(
        second
            .stderr
            .contains(&format!("cannot listen on 127.0.0.1:{}", first.port)),
        "{second:?}"
    );
}
