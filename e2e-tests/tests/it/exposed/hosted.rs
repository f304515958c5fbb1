//! What a server with customers needs: hosted clients get in, and the operator's pages stay private.

use serde_json::json;
use toolrack::{Builder, Caller, Server, http::request::Parts};
use toolrack_e2e_tests::{Post, legacy_request};

use super::{ANN, BOB, PUBLIC_URL, club, guarded_club, host};

const SCRAPER: &str = "scraper-secret-0123456789";

#[tokio::test]
async fn hosted_clients_reach_the_challenge_of_an_exposed_server_and_never_a_local_one() {
    let exposed = guarded_club()
        .env("MCP_PUBLIC_URL", PUBLIC_URL)
        .http()
        .await;
    let local = club().http().await;
    for (origin, status) in [
        ("https://claude.ai", 401),
        ("https://chatgpt.com", 401),
        ("http://claude.ai", 403),
        ("https://claude.ai.example.test", 403),
    ] {
        let call = |server: &toolrack_e2e_tests::HttpServer| {
            server
                .call("/mcp", "name_cook", json!({}))
                .header("origin", origin)
        };
        assert_eq!(call(&exposed).send().await.status, status, "{origin}");
        assert_eq!(call(&local).send().await.status, 403, "{origin}");
    }
}

#[tokio::test]
async fn metrics_need_their_own_scope_which_alone_shows_all_of_them() {
    let keys = format!("ann:{ANN},bob:{BOB}:lobby:*,prometheus:{SCRAPER}:metrics:read");
    let program = || club().env("MCP_API_KEYS", &keys);
    let exposed = program().env("MCP_PUBLIC_URL", PUBLIC_URL).http().await;
    exposed
        .call("/mcp", "expel_member", json!({}))
        .bearer(ANN)
        .send()
        .await;

    let refused = exposed.get("/metrics").bearer(BOB).send().await;
    assert_eq!(refused.status, 403);
    assert!(
        refused
            .header("www-authenticate")
            .contains(r#"scope="metrics:read""#)
    );
    let all = exposed.get("/metrics").bearer(SCRAPER).send().await;
    assert!(all.body.contains(r#"tool="expel_member""#), "{all:?}");

    let proxied = program().http().await;
    let scrape = proxied.get("/metrics").header("via", "1.1 proxy");
    assert_eq!(scrape.bearer(BOB).send().await.status, 403);
    let open = club().env("MCP_PUBLIC_URL", PUBLIC_URL);
    let open = open
        .env("MCP_PUBLIC_DOMAINS", "lobby,lounge,kitchen")
        .http()
        .await;
    assert_eq!(open.get("/metrics").send().await.status, 401);
}

#[tokio::test]
async fn the_console_and_the_metrics_can_each_be_turned_off() {
    for (setting, off, on) in [
        ("MCP_CONSOLE", "/console", "/metrics"),
        ("MCP_METRICS", "/metrics", "/console"),
    ] {
        let server = club().env(setting, "false").http().await;
        assert_eq!(server.get(off).send().await.status, 404);
        assert_eq!(server.get(on).send().await.status, 200);

        // The app may then have that path for itself.
        let router = shop()
            .local_only()
            .setting(setting, "false")
            .router()
            .await
            .unwrap();
        let site = host(router.route(off, axum::routing::post(async || "ours"))).await;
        assert_eq!(
            Post::to(&format!("{site}{off}"), &json!({}))
                .send()
                .await
                .body,
            "ours"
        );
    }
}

fn shop() -> Builder {
    Server::builder().without_environment().domains(["shop"])
}

/// `.ci/checks/accounts` has a real second account.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_connection_whose_socket_has_no_owner_is_not_the_local_user() {
    use tokio::net::{TcpListener, TcpStream};
    use tower::ServiceExt;

    let router = shop().local_only().router().await.unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap())
        .await
        .unwrap();
    let (_accepted, address) = listener.accept().await.unwrap();
    let status = async || {
        let request =
            axum::http::Request::get("/metrics").extension(axum::extract::ConnectInfo(address));
        let response = router
            .clone()
            .oneshot(request.body(String::new()).unwrap())
            .await;
        response.unwrap().status()
    };
    assert_eq!(status().await, 200);
    drop(client);
    // A child that another test is starting may hold a copy of the socket for a moment.
    toolrack_e2e_tests::patiently("the refusal", async {
        while status().await != 401 {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_scope_that_is_asked_for_at_run_time_cannot_add_to_the_challenge() {
    let tool = toolrack::Tool::new("shop", "act", "Acts.");
    let tool = tool.handler(async |ctx: toolrack::Ctx, _: serde_json::Value| {
        ctx.require_scope(r#"a", resource_metadata="https://other.example.test"#)
    });
    let builder = shop()
        .tool(tool)
        .authenticate(async |_: Parts| Caller::user("ada"));
    let url = host(builder.router().await.unwrap()).await + "/mcp";
    let call = legacy_request(1, "tools/call", json!({ "name": "act" }));
    assert_eq!(
        Post::to(&url, &call)
            .send()
            .await
            .header("www-authenticate"),
        r#"Bearer realm="mcp", error="insufficient_scope""#
    );
}
