//! Has the server's code compiled in global scope, whose CPU time no request pays for.
//!
//! V8 compiles each function when it first runs, and that is most of what a first request costs. So
//! a startup and a call run here first. Their server cannot be kept: global scope has no random
//! numbers, no I/O and a clock that reads 1970. The instance is thrown away with all that they left
//! in it, and the next one shares the compiled code.

use toolrack::{
    Builder, Ctx, Server, Tool,
    axum::body::{Body, to_bytes},
    http::Request,
    platform::Scope,
    serde_json::{Value, json},
};
use tower_service::Service;
use wasm_bindgen::prelude::*;
use worker::Env;

use super::server;

/// The name of the domain, and of its one tool.
const NAME: &str = "warm_up";
/// This key opens only the sample server, which is thrown away.
const KEY: &str = "a-key-that-never-serves-a-request";

#[wasm_bindgen(module = "/src/host/warm_up.js")]
extern "C" {
    #[wasm_bindgen(js_name = scheduleWarmUp)]
    fn schedule_warm_up(warm_up: &JsValue);
}

/// Only the first instance of an isolate warms up. It stops where a startup first has to wait.
pub(super) fn schedule(builder: fn() -> Builder) {
    schedule_warm_up(&Closure::once_into_js(move |env: Env| {
        let _ = Scope::open(|_| {
            Box::pin(async move {
                call_sample_tool().await;
                server::router(env, builder).await;
            })
        });
    }));
}

/// Calls a tool on a sample server, so that the user's tools, middleware and observers see no
/// made-up call.
async fn call_sample_tool() {
    let tool = Tool::new(NAME, NAME, "Repeats its arguments.")
        .input_schema(json!({ "type": "object", "properties": { "number": { "type": "number" } } }))
        .handler(|_: Ctx, arguments: Value| async move { arguments.to_string() });
    let router = Server::builder()
        .setting("MCP_STATE_KEY", KEY)
        .setting("MCP_API_KEYS", format!("{NAME}:{KEY}"))
        .domains([NAME])
        .tool(tool)
        .router();
    let mut router = router.await.expect("the sample server is valid");
    for method in ["server/discover", "tools/list", "tools/call"] {
        let Ok(response) = router.call(request(method)).await;
        assert!(response.status().is_success(), "{method} is answered");
        let _ = to_bytes(response.into_body(), usize::MAX).await;
    }
}

fn request(method: &str) -> Request<Body> {
    const REVISION: &str = "2026-07-28";
    let params = json!({
        "name": NAME,
        "arguments": { "number": 1.5 },
        "_meta": {
            "io.modelcontextprotocol/protocolVersion": REVISION,
            "io.modelcontextprotocol/clientCapabilities": {},
        },
    });
    let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    Request::post("/mcp")
        .header("authorization", format!("Bearer {KEY}"))
        .header("accept", "application/json, text/event-stream")
        .header("content-type", "application/json")
        .header("mcp-protocol-version", REVISION)
        .header("mcp-method", method)
        .header("mcp-name", NAME)
        .body(message.to_string().into())
        .expect("the headers are valid")
}
