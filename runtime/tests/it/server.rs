//! The running server: its own routes, its shutdown, and the stopping of its domains.

use std::{
    sync::atomic::{AtomicU32, Ordering::SeqCst},
    time::Duration,
};

use axum::{
    Extension, Router, body::Body, http::Request, middleware::map_response, response::Response,
    routing::get,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::net::TcpListener;
use toolrack::{Builder, Caller, Server, prelude::*};
use tower::ServiceExt;

const KEY: &str = "a-secret-0123456789";

/// By `DOCK_NUMBER`, so that each test has its own.
static STOPS: [AtomicU32; 8] = [const { AtomicU32::new(0) }; 8];

/// Counts its stops.
#[mcp_domain]
struct Dock(usize);

#[derive(Deserialize, JsonSchema)]
struct DockSettings {
    dock_number: usize,
}

impl FromSettings for Dock {
    type Settings = DockSettings;

    async fn start(settings: DockSettings, _: &Startup) -> Result<Self, StartError> {
        Ok(Self(settings.dock_number))
    }

    async fn stop(&self) {
        tokio::task::yield_now().await;
        STOPS[self.0].fetch_add(1, SeqCst);
    }
}

/// Reports without end.
#[mcp_tool(domain = Dock, timeout = "100s")]
async fn unload_ship(ctx: &Ctx) {
    for crates in 0.. {
        ctx.progress(crates, 0, "");
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

fn dock(number: usize) -> Builder {
    let builder = Server::builder().without_environment().domains(["dock"]);
    builder.setting("DOCK_NUMBER", number.to_string())
}

async fn text(response: Response) -> (u16, String) {
    let status = response.status().as_u16();
    let body = axum::body::to_bytes(response.into_body(), usize::MAX).await;
    (status, String::from_utf8(body.unwrap().into()).unwrap())
}

async fn fetch(app: &Router, path: &str, header: (&str, &str)) -> (u16, String) {
    let request = Request::get(path)
        .header(header.0, header.1)
        .body(Body::empty());
    text(app.clone().oneshot(request.unwrap()).await.unwrap()).await
}

async fn open_call(app: &Router, path: &str, tool: &str) -> Response {
    let params = json!({ "name": tool, "_meta": { "progressToken": 1 } });
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let request = Request::post(path).header("content-type", "application/json");
    let request = request
        .header("accept", "text/event-stream")
        .body(call.to_string());
    app.clone().oneshot(request.unwrap()).await.unwrap()
}

const NO_HEADER: (&str, &str) = ("x-none", "");

#[tokio::test]
async fn routes_need_credentials_and_public_routes_do_not() {
    let whoami = async |Extension(caller): Extension<Caller>| caller.id().unwrap().to_owned();
    let builder = dock(0)
        .setting("MCP_API_KEYS", format!("ada:{KEY}"))
        .setting("MCP_PUBLIC_DOMAINS", "dock")
        .setting("MCP_ALLOWED_HOSTS", "dock.example.test")
        .base_path("/ai")
        .routes(move |_| Router::new().route("/whoami", get(whoami)))
        .public_routes(|server| {
            Router::new().route("/number", get(server.state::<Dock>().0.to_string()))
        })
        .layer(map_response(async |response: Response| {
            ([("x-layer", "yes")], response)
        }))
        .metrics(|server| format!("dock_number {}", server.state::<Dock>().0));
    let app = Router::new().merge(builder.router().await.unwrap());
    let bearer = ("authorization", &*format!("Bearer {KEY}"));

    assert_eq!(
        fetch(&app, "/ai/whoami", bearer).await,
        (200, "key:ada".to_owned())
    );
    assert_eq!(fetch(&app, "/ai/whoami", NO_HEADER).await.0, 401);
    assert_eq!(
        fetch(&app, "/ai/number", NO_HEADER).await,
        (200, "0".to_owned())
    );
    assert_eq!(
        fetch(&app, "/ai/number", ("host", "evil.example.test"))
            .await
            .0,
        403
    );
    assert_eq!(fetch(&app, "/elsewhere", NO_HEADER).await.0, 404);
    assert_eq!(
        open_call(&app, "/ai/mcp", "no_such").await.headers()["x-layer"],
        "yes"
    );
    let metrics = fetch(&app, "/ai/metrics", bearer).await.1;
    for line in [
        "dock_number 0",
        r#"mcp_refusals_total{reason="unauthenticated"} 1"#,
        r#"mcp_refusals_total{reason="foreign_site"} 1"#,
    ] {
        assert!(
            metrics.lines().any(|found| found == line),
            "{line} is not in\n{metrics}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_timeout_fires_though_the_client_does_not_read() {
    let app = dock(0).local_only().router().await.unwrap();
    let unread = open_call(&app, "/mcp", "unload_ship").await;
    tokio::time::sleep(Duration::from_secs(101)).await;
    let metrics = fetch(&app, "/metrics", NO_HEADER).await.1;
    assert!(
        metrics.contains(r#"outcome="timeout""#) && metrics.contains("mcp_calls_in_flight 0"),
        "{metrics}"
    );
    assert!(text(unread).await.1.contains("TIMEOUT"));
}

#[tokio::test(start_paused = true)]
async fn shutdown_fails_readiness_cuts_a_long_call_with_an_error_and_stops_the_domain_once() {
    let server = dock(1).local_only().start().await.unwrap();
    let app = server.router();
    assert_eq!(fetch(&app, "/health/ready", NO_HEADER).await.0, 200);
    let call = open_call(&app, "/mcp", "unload_ship").await;
    let while_draining = async {
        assert_eq!(fetch(&app, "/health/ready", NO_HEADER).await.0, 503);
        assert_eq!(fetch(&app, "/health", NO_HEADER).await.0, 200);
        assert_eq!(STOPS[1].load(SeqCst), 0);
        text(call).await.1
    };
    let ((), (), reply) =
        tokio::join!(biased; server.shutdown(), server.shutdown(), while_draining);
    assert!(
        reply.contains("The server shut down before the call finished"),
        "{reply}"
    );
    assert_eq!(open_call(&app, "/mcp", "unload_ship").await.status(), 503);
    drop((server, app));
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(STOPS[1].load(SeqCst), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_domain_is_stopped_when_its_router_is_dropped_or_startup_fails() {
    drop(dock(2).local_only().router().await.unwrap());
    dock(3).router().await.unwrap_err();
    let clashing = dock(4)
        .local_only()
        .public_routes(|_| Router::new().route("/health", get("mine")));
    let error = clashing.router().await.unwrap_err().to_string();
    assert!(error.contains("/health"), "{error}");
    assert_eq!([2, 3, 4].map(|number| STOPS[number].load(SeqCst)), [1; 3]);
}

#[tokio::test]
async fn a_server_is_exposed_unless_it_is_local_only_and_then_stays_on_loopback() {
    let error = dock(0).start().await.unwrap_err().to_string();
    assert!(error.contains("local_only"), "{error}");

    let server = dock(5).local_only().start().await.unwrap();
    let everywhere = TcpListener::bind("0.0.0.0:0").await.unwrap();
    let error = server.serve_http(everywhere).await.unwrap_err().to_string();
    assert!(error.contains("loopback"), "{error}");

    let server = dock(6).local_only().start().await.unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (served, ()) = tokio::join!(biased; server.serve_http(listener), server.shutdown());
    served.unwrap();
    assert_eq!([5, 6].map(|number| STOPS[number].load(SeqCst)), [1; 2]);
}
