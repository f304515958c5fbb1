//! What a program can read of an error, and the errors that are not a tool's result.

use std::time::Duration;

use axum::Router;
use serde_json::{Value, json};
use toolrack::{
    Builder, Call, Caller, Ctx, Next, Outcome, Prompt, Refusal, Server, Tool, ToolError,
    http::request::Parts,
};

use crate::authenticators::{KEY, Sent, call, send};

const A_DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Has a tool and a prompt, both named `fail`.
fn failing(error: fn() -> ToolError) -> Builder {
    let fail = move |_: Ctx, _: Value| async move { Err::<String, _>(error()) };
    Server::builder()
        .without_environment()
        .domains(["till"])
        .tool(Tool::new("till", "fail", "Fails.").handler(fail))
        .tool(Prompt::new("till", "fail", "Fails.").handler(fail))
}

async fn served(builder: Builder) -> Router {
    let builder = builder.authenticate(async |_: Parts| Caller::user("ada"));
    builder.router().await.unwrap()
}

fn body(sent: &Sent) -> Value {
    serde_json::from_str(&sent.body).unwrap()
}

async fn call_as_of_2026(app: &Router) -> Sent {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({ "name": "fail", "_meta": meta });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let headers = [
        ("mcp-protocol-version", "2026-07-28"),
        ("mcp-method", "tools/call"),
        ("mcp-name", "fail"),
    ];
    send(app, "POST /mcp", &headers, &request.to_string()).await
}

fn sold_out() -> ToolError {
    ToolError::new("SOLD_OUT", "No teapots.")
        .with_hint("Try cups.")
        .with_details(json!({ "cups": 4 }))
}

fn sold_out_fields() -> Value {
    json!({ "code": "SOLD_OUT", "message": "No teapots.", "hint": "Try cups.", "details": { "cups": 4 } })
}

#[tokio::test]
async fn a_failure_has_its_fields_beside_its_text_in_every_revision() {
    let app = served(failing(sold_out)).await;
    let text = "SOLD_OUT: No teapots.\nHint: Try cups.\nDetails: {\"cups\":4}";
    assert_eq!(
        body(&call(&app, "fail", &[]).await)["result"],
        json!({
            "content": [{ "type": "text", "text": text }],
            "isError": true,
            "_meta": { "toolrack/error": sold_out_fields() },
        })
    );
    let meta = &body(&call_as_of_2026(&app).await)["result"]["_meta"];
    assert_eq!(meta["toolrack/error"], sold_out_fields());
    assert!(meta["io.modelcontextprotocol/serverInfo"].is_object());

    let client = failing(sold_out).test_client().await.unwrap();
    let prompt = client.request("prompts/get", json!({ "name": "fail" }));
    let data = &prompt.await.unwrap_err()["data"];
    assert_eq!(*data, json!({ "toolrack/error": sold_out_fields() }));
}

#[tokio::test]
async fn with_text_sends_exactly_that_text_and_keeps_the_fields() {
    let builder = failing(|| sold_out().with_text("Sorry: none left"));
    let client = builder.test_client().await.unwrap();
    let result = client.call("fail", json!({})).await;
    assert_eq!(result.text(), "Sorry: none left");
    assert_eq!(result.error_code(), Some("SOLD_OUT"));
    assert_eq!(result.error().unwrap().details().unwrap()["cups"], 4);
}

#[tokio::test]
async fn no_field_holds_a_secret_or_an_internal_cause() {
    let errors: [fn() -> ToolError; 4] = [
        || {
            ToolError::new(KEY, KEY)
                .with_hint(KEY)
                .with_details(json!({ KEY: [KEY] }))
        },
        || ToolError::protocol(-32000, KEY, Some(json!({ "key": KEY }))),
        || ToolError::rate_limited(KEY, A_DAY).with_details(KEY),
        || ToolError::internal(KEY).with_text(KEY).with_details(KEY),
    ];
    for error in errors {
        let app = served(failing(error).setting("MCP_API_KEYS", format!("ada:{KEY}"))).await;
        let reply = call(&app, "fail", &[]).await.body;
        assert!(!reply.contains(KEY), "{reply}");
        assert!(reply.contains("[secret]") || reply.contains("INTERNAL_ERROR"));
    }
}

#[tokio::test]
async fn a_protocol_error_is_sent_as_it_was_written() {
    let page = || ToolError::protocol(-32002, "No such page.", Some(json!(["a", 7])));
    let app = served(failing(page)).await;
    let sent = call(&app, "fail", &[]).await;
    let expected = json!({ "code": -32002, "message": "No such page.", "data": ["a", 7] });
    assert_eq!((sent.status, &body(&sent)["error"]), (200, &expected));
    assert_eq!(body(&call_as_of_2026(&app).await)["error"]["code"], -32602);

    // It stays what it is through anyhow, and from a prompt.
    let wrapped = || anyhow::Error::from(ToolError::protocol(401, "No.", None)).into();
    let sent = call(&served(failing(wrapped)).await, "fail", &[]).await;
    let expected = json!({ "code": 401, "message": "No." });
    assert_eq!((sent.status, &body(&sent)["error"]), (200, &expected));
    let client = failing(wrapped).test_client().await.unwrap();
    let prompt = client.request("prompts/get", json!({ "name": "fail" }));
    assert_eq!(prompt.await, Err(expected));

    let app = served(failing(|| ToolError::protocol(-32601, "No.", None))).await;
    assert_eq!(call(&app, "fail", &[]).await.status, 200);
    assert_eq!(call_as_of_2026(&app).await.status, 404);
}

#[cfg(feature = "truncation")]
#[tokio::test]
async fn a_budget_keeps_an_errors_fields_and_leaves_a_protocol_error_whole() {
    let with_budget = async |error| {
        let builder = failing(error).setting("MCP_MAX_RESULT_CHARS", "500");
        let client = builder.test_client().await.unwrap();
        client.call("fail", json!({})).await
    };
    let cut = with_budget(|| ToolError::new("LONG", "A line.\n".repeat(200)).with_details(7)).await;
    assert!(cut.text().starts_with("LONG: A line.") && cut.text().len() <= 500);
    assert!(cut.raw().to_string().len() < 1500);
    assert_eq!(cut.error().unwrap().details(), Some(&json!(7)));

    let whole = with_budget(|| ToolError::protocol(-32000, "a".repeat(900), None)).await;
    assert_eq!(whole.text(), "a".repeat(900));
}

#[tokio::test]
async fn rate_limited_gives_429_with_the_wait_and_counts_as_a_refusal() {
    let (seen, mut outcomes) = tokio::sync::mpsc::unbounded_channel();
    let wait = A_DAY + Duration::from_millis(1);
    let builder = failing(sold_out)
        .middleware(move |_: Call, _: Next| async move {
            Err(ToolError::rate_limited("No calls are left today.", wait))
        })
        .observe(move |call| {
            seen.send(call.outcome()).unwrap();
            async {}
        });
    let sent = call(&served(builder).await, "fail", &[]).await;
    assert_eq!(sent.status, 429);
    assert_eq!(sent.headers["retry-after"], "86401");
    let error = &body(&sent)["error"];
    assert_eq!(error["code"], 429);
    assert_eq!(error["message"], "No calls are left today.");
    assert_eq!(error["data"]["retryAfterSeconds"], 86401);
    let refusal = Outcome::Refused(Refusal::RateLimited);
    assert_eq!(outcomes.recv().await, Some(refusal));
}

#[tokio::test]
async fn a_login_can_be_rate_limited_too() {
    let login = async |_: Parts| Err::<Caller, _>(ToolError::rate_limited("Wait.", A_DAY));
    let builder = failing(sold_out).authenticate(login);
    let app = builder.router().await.unwrap();
    let sent = call(&app, "fail", &[]).await;
    assert_eq!(sent.status, 429);
    assert_eq!(sent.headers["retry-after"], "86400");
}

#[cfg(feature = "tasks")]
#[tokio::test]
async fn a_key_replays_a_protocol_error_but_not_a_rate_limit() {
    let errors = std::sync::Mutex::new(vec![
        ToolError::protocol(-32000, "Declined.", Some(7.into())),
        ToolError::rate_limited("Wait.", A_DAY),
    ]);
    let pay = Tool::new("till", "pay", "Pays.").at_most_once();
    let pay = pay.handler(move |_: Ctx, _: Value| {
        std::future::ready(Err::<(), _>(errors.lock().unwrap().pop().unwrap()))
    });
    let client = failing(sold_out).tool(pay).test_client().await.unwrap();
    let pay = async |key| client.call("pay", json!({ "idempotency_key": key })).await;
    assert_eq!(pay("a").await.error_code(), Some("RATE_LIMITED"));
    // The function may have acted before it met the limit.
    assert_eq!(pay("a").await.error_code(), Some("OUTCOME_UNKNOWN"));
    let declined = json!({ "code": -32000, "message": "Declined.", "data": 7 });
    for _ in 0..2 {
        assert_eq!(*pay("b").await.raw(), declined);
    }
}

#[tokio::test]
async fn a_secret_is_found_in_json_that_a_field_quotes() {
    const SECRET: &str = "first-half/second-half";
    const QUOTED: &str = r#"{"key": "first-half\/second-half"}"#;
    let errors: [fn() -> ToolError; 3] = [
        || sold_out().with_details(json!({ "body": QUOTED })),
        || ToolError::protocol(-32000, "Refused.", Some(QUOTED.into())),
        || sold_out().with_verbatim_content(vec![json!({ "type": "text", "text": QUOTED })]),
    ];
    for error in errors {
        let builder = failing(error).setting("MCP_API_KEYS", format!("ada:{SECRET}"));
        let reply = call(&served(builder).await, "fail", &[]).await.body;
        assert!(
            reply.contains("[secret]") && !reply.contains("half"),
            "{reply}"
        );
    }
}

#[cfg(feature = "tasks")]
mod quotas {
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

    use toolrack::{FromCall, prelude::*};

    use super::*;

    /// Takes tolls.
    #[mcp_domain]
    #[derive(Default)]
    struct Tollbooth {
        attempts: AtomicU32,
    }

    struct Quota;

    impl FromCall for Quota {
        async fn from_call(ctx: &Ctx) -> Result<Self, ToolError> {
            if ctx.state::<Tollbooth>().attempts.fetch_add(1, SeqCst) == 1 {
                return Err(ToolError::rate_limited("From the type.", A_DAY));
            }
            Ok(Self)
        }
    }

    /// Pays a toll.
    #[mcp_tool(domain = Tollbooth, at_most_once)]
    async fn pay_toll(_quota: &Quota) -> String {
        "Paid.".to_owned()
    }

    #[tokio::test]
    async fn a_rate_limit_before_the_function_leaves_its_key_unused() {
        let limit = async |call: Call, next: Next| {
            let booth = call.state::<Tollbooth>();
            if booth
                .attempts
                .compare_exchange(0, 1, SeqCst, SeqCst)
                .is_ok()
            {
                return Err(ToolError::rate_limited("From middleware.", A_DAY));
            }
            next.run().await
        };
        let builder = Server::builder()
            .without_environment()
            .domains(["tollbooth"]);
        let builder = builder.state(Tollbooth::default()).middleware(limit);
        let client = builder.test_client().await.unwrap();
        for text in ["From middleware.", "From the type.", "Paid."] {
            let paid = client.call("pay_toll", json!({ "idempotency_key": "a" }));
            assert_eq!(paid.await.text(), text);
        }
    }
}

#[cfg(feature = "tasks")]
#[tokio::test]
async fn a_task_that_ends_in_a_json_rpc_error_has_failed_with_it() {
    let declined = || ToolError::protocol(-32000, "Declined.", Some(7.into()));
    let errors: [fn() -> ToolError; 2] = [declined, || {
        ToolError::rate_limited("Wait.", Duration::ZERO)
    }];
    for error in errors {
        let slow = Tool::new("till", "pay", "Pays.").task();
        let slow = slow.handler(move |_: Ctx, _: Value| async move { Err::<(), _>(error()) });
        let client = failing(error).tool(slow).test_client().await.unwrap();
        let request = async |method, mut params: Value| {
            let extensions = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
            params["_meta"] = json!({ "io.modelcontextprotocol/clientCapabilities": extensions });
            client.request(method, params).await.unwrap()
        };
        let mut task = request("tools/call", json!({ "name": "pay" })).await;
        while task["status"] == "working" {
            tokio::time::sleep(Duration::from_millis(10)).await;
            task = request("tasks/get", json!({ "taskId": task["taskId"] })).await;
        }
        assert_eq!(
            (&task["status"], task.get("result")),
            (&json!("failed"), None)
        );
        assert_eq!(task["error"], *client.call("fail", json!({})).await.raw());
    }
}
