//! The routes of extensions, and the metrics that are served on one.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use http::Response;
use serde_json::Value;
use toolrack::{
    Ctx, Extension, Listing, Provider, Server, Tool, ToolError,
    extension::{Route, RouteRequest, RouteResult, RpcError},
};

use crate::authenticators::{KEY, call, porch, send};

async fn echo(request: RouteRequest) -> RouteResult {
    assert!(request.head.extensions.get::<Server>().is_some());
    match &request.body[..] {
        b"panic" => panic!("as ordered"),
        b"wrong" => Err(RpcError::invalid_params("Wrong.")),
        b"secret" => Err(RpcError::denied("it", Some("porch:admin"), false)),
        body => {
            let caller = request.caller.id().unwrap_or("nobody");
            let text = format!("{caller} {} {}", request.endpoint.name(), body.len());
            Ok(Response::new(text.into()))
        }
    }
}

#[tokio::test]
async fn a_route_gets_authentication_limits_and_its_domain() {
    let extension = Extension::unadvertised("echo")
        .route(Route::get("/echo", echo))
        .route(Route::post("/echo", echo))
        .route(Route::get("/{domain}/echo", echo))
        .route(
            Route::post("/.well-known/a/b", echo)
                .public()
                .outside_base_path(),
        );
    let builder = porch()
        .base_path("ai/")
        .extension(extension)
        .setting("MCP_MAX_BODY_BYTES", "2000")
        .setting("MCP_API_KEYS", format!("ada:{KEY}"));
    let app = builder.router().await.unwrap();
    let key = [("authorization", &*format!("Bearer {KEY}"))];
    let foreign = [key[0], ("origin", "https://other.example.test")];
    for (line, headers, body, status, text) in [
        ("GET /ai/echo", &key[..], "", 200, "key:ada  0"),
        ("POST /ai/echo/", &key, "abc", 200, "key:ada  3"),
        ("GET /ai/porch/echo", &key, "", 200, "key:ada porch 0"),
        ("POST /.well-known/a/b", &key, "", 200, "nobody"),
        ("GET /ai/echo", &[], "", 401, "needs credentials"),
        ("GET /ai/echo", &foreign, "", 403, "Origin"),
        ("GET /ai/attic/echo", &key, "", 404, ""),
        ("PUT /ai/echo", &key, "", 405, "GET, HEAD, POST"),
        ("POST /ai/echo", &key, &"x".repeat(2001), 413, ""),
        ("POST /ai/echo", &key, "wrong", 400, "Wrong."),
        ("POST /ai/echo", &key, "panic", 500, "The route failed."),
    ] {
        let sent = send(&app, line, headers, body).await;
        assert_eq!(sent.status, status, "{line}: {}", sent.body);
        assert!(sent.body.contains(text), "{line}: {}", sent.body);
    }
    let denied = send(&app, "POST /ai/echo", &key, "secret").await;
    let challenge = r#"Bearer realm="mcp", error="insufficient_scope", scope="porch:admin""#;
    assert_eq!(denied.headers["www-authenticate"], challenge);
}

#[tokio::test]
async fn only_a_public_get_is_free_of_the_rate_limit() {
    for (route, line, is_limited) in [
        (Route::get("/echo", echo).public(), "GET /echo", false),
        (Route::post("/echo", echo).public(), "POST /echo", true),
        (Route::get("/echo", echo), "GET /echo", true),
    ] {
        let builder = porch()
            .extension(Extension::unadvertised("echo").route(route))
            .setting("MCP_PUBLIC_DOMAINS", "porch")
            .setting("MCP_RATE_LIMIT", "1");
        let app = builder.router().await.unwrap();
        let mut was_refused = false;
        for _ in 0..100 {
            was_refused |= send(&app, line, &[], "").await.status == 429;
        }
        assert_eq!(was_refused, is_limited, "{line}");
    }
}

#[tokio::test]
async fn a_path_that_is_taken_or_malformed_stops_startup() {
    for (path, why) in [
        ("/", "the server itself"),
        ("/health/", "the server itself"),
        ("/porch/mcp", "a domain"),
        ("/later/mcp", "a domain"),
        ("/metrics", "the extension `metrics`"),
        ("/porch/echo", "the extension `first`"),
        ("echo", "must start with /"),
        ("/{id}", "must start with /"),
    ] {
        let builder = porch()
            .local_only()
            .extension(Extension::unadvertised("first").route(Route::get("/{domain}/echo", echo)))
            .extension(Extension::unadvertised("second").route(Route::post(path, echo)));
        let error = builder.router().await.unwrap_err().to_string();
        assert!(error.contains("`second`") && error.contains(why), "{error}");
    }
    let own = |_: &Server| axum::Router::new().route("/console", axum::routing::get(""));
    assert!(
        porch()
            .local_only()
            .public_routes(own)
            .router()
            .await
            .is_err()
    );
}

/// Has the tool `ring_bell` while its flag is set.
struct Bell(Arc<AtomicBool>);

impl Provider for Bell {
    async fn list(&self, listing: &mut Listing) -> Result<(), ToolError> {
        if self.0.load(SeqCst) {
            let tool = Tool::new("porch", "ring_bell", "Rings.");
            listing.add(tool.handler(async |_: Ctx, _: Value| {}));
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_series_outlives_a_refresh_and_goes_with_its_tool() {
    let is_listed = Arc::new(AtomicBool::new(true));
    let builder = porch().local_only().provider(Bell(is_listed.clone()));
    let server = builder.start().await.unwrap();
    let app = server.router();
    call(&app, "ring_bell", &[]).await;
    call(&app, "made_up", &[]).await;
    let line = r#"mcp_calls_total{domain="porch",tool="ring_bell",kind="tool",outcome="ok",deprecated="false"} 1"#;
    for (now_listed, is_counted) in [(true, true), (false, false), (true, false)] {
        is_listed.store(now_listed, SeqCst);
        server.refresh().await.unwrap();
        let metrics = send(&app, "GET /metrics", &[], "").await.body;
        assert_eq!(metrics.contains(line), is_counted, "{metrics}");
        assert!(metrics.contains(r#"mcp_refusals_total{reason="unknown"} 1"#));
        assert!(metrics.contains(r#"mcp_refusals_total{reason="busy"} 0"#));
    }
}

#[tokio::test]
async fn a_wrong_setting_of_an_http_extension_stops_only_http() {
    for (name, value) in [("MCP_CONSOLE", "perhaps"), ("MCP_OAUTH_AUDIENCE", "api")] {
        let builder = || porch().local_only().setting(name, value);
        assert!(builder().test_client().await.is_ok());
        assert!(builder().start().await.is_ok());
        assert!(builder().router().await.is_err());
    }
}
