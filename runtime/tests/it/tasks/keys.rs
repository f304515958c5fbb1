//! `at_most_once`.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::{
    join,
    time::{sleep, timeout},
};
use toolrack::{Builder, Call, Caller, Ctx, FromCall, Next, ToolError, mcp_domain, mcp_tool};

use super::{Journal, assert_fails, builder, extended, plain, settled, tool};

fn server(journal: &Journal) -> Builder {
    builder().tool(journal.tool(tool("pay").at_most_once()))
}

fn keyed(key: &str, words: &str) -> Value {
    json!({ "idempotency_key": key, "do": words })
}

#[tokio::test(start_paused = true)]
async fn a_repeat_gets_the_first_result_during_the_call_and_for_a_day() {
    let journal = Journal::default();
    let server = server(&journal).setting("MCP_TASK_TTL_SECS", "1");
    let client = server.test_client().await.unwrap();
    let pay = || client.call("pay", keyed("k", "note:paid sleep:5"));
    let (first, second, third) = join!(pay(), pay(), pay());
    sleep(Duration::from_secs(86_300)).await;
    assert_eq!(first.json::<u8>(), 2);
    for repeat in [second, third, pay().await] {
        assert_eq!(repeat.raw(), first.raw());
    }
    assert_eq!(journal.lines().len(), 1);
    sleep(Duration::from_secs(200)).await;
    pay().await;
    assert_eq!(journal.lines().len(), 2);
}

#[tokio::test]
async fn a_key_belongs_to_one_caller_one_tool_and_its_arguments() {
    let journal = Journal::default();
    let server = server(&journal).tool(journal.tool(tool("refund").at_most_once()));
    let client = server
        .setting("MCP_PUBLIC_DOMAINS", "jobs")
        .test_client()
        .await
        .unwrap();
    let arguments = || keyed("k", "note:ran fail");
    let first = client.call("pay", arguments()).await;
    assert_eq!(client.call("pay", arguments()).await.raw(), first.raw());
    let other = client.call("pay", keyed("k", "note:other")).await;
    assert_eq!(other.error_code(), Some("KEY_REUSED"));
    let anonymous = client
        .as_caller(Caller::anonymous())
        .call("pay", arguments())
        .await;
    assert_eq!(anonymous.error_code(), Some("FORBIDDEN"));
    let without = client.call("pay", json!({ "do": "note:ran" })).await;
    assert!(
        without.text().starts_with("INVALID_ARGUMENTS")
            && without.text().contains("idempotency_key")
    );
    assert_eq!(journal.lines(), ["ran"]);

    client.call("refund", arguments()).await;
    client
        .as_caller(Caller::user("bob"))
        .call("pay", arguments())
        .await;
    assert_eq!(journal.lines(), ["ran"; 3]);
}

#[tokio::test(start_paused = true)]
async fn after_a_timeout_or_a_panic_the_outcome_is_unknown() {
    let journal = Journal::default();
    let client = server(&journal).test_client().await.unwrap();
    for (words, code) in [
        ("note:a sleep:100", "TIMEOUT"),
        ("note:b panic", "INTERNAL_ERROR"),
    ] {
        let pay = || client.call("pay", keyed(code, words));
        assert_eq!(pay().await.error_code(), Some(code));
        assert_eq!(pay().await.error_code(), Some("OUTCOME_UNKNOWN"));
    }
    assert_eq!(journal.lines(), ["a", "b"]);
}

#[tokio::test(start_paused = true)]
async fn a_hang_up_does_not_cancel_the_write() {
    let journal = Journal::default();
    let client = server(&journal).test_client().await.unwrap();
    let pay = || client.call("pay", keyed("k", "sleep:10 note:paid"));
    assert!(timeout(Duration::from_secs(1), pay()).await.is_err());
    journal.wait_for(1).await;
    assert_eq!(pay().await.json::<u8>(), 2);
    assert_eq!(journal.lines(), ["paid"]);
}

#[tokio::test]
async fn a_refused_call_does_not_use_up_its_key() {
    let journal = Journal::default();
    let server = server(&journal).middleware(|call: Call, next: Next| async move {
        match call.ctx().caller().claim("banned") {
            Some(_) => Err(ToolError::forbidden("Not now.")),
            None => next.run().await,
        }
    });
    let client = server.test_client().await.unwrap();
    let ada = || Caller::user("ada").with_scopes(["pay"]);
    let arguments = || keyed("k", "scope:pay ask:Sure? note:paid");
    for (caller, code) in [
        (ada().with_claim("banned", "yes"), "FORBIDDEN"),
        (Caller::user("ada"), "INSUFFICIENT_SCOPE"),
        // This client cannot be asked.
        (ada(), "PROTOCOL_ERROR"),
    ] {
        assert_eq!(
            client
                .as_caller(caller)
                .call("pay", arguments())
                .await
                .error_code(),
            Some(code)
        );
    }
    let client = client.answering([true]);
    assert_eq!(
        client
            .as_caller(ada())
            .call("pay", arguments())
            .await
            .json::<u8>(),
        3
    );
    assert_eq!(journal.lines(), ["paid"]);
    // A repeat is no way around the middleware.
    let banned = client.as_caller(ada().with_claim("banned", "yes"));
    assert_eq!(
        banned.call("pay", arguments()).await.error_code(),
        Some("FORBIDDEN")
    );
}

#[tokio::test]
async fn the_rounds_of_a_question_are_one_call() {
    let journal = Journal::default();
    let client = server(&journal).test_client().await.unwrap();
    let arguments = || keyed("k", "step:reserved ask:One? ask:Two? note:paid");
    // It has too few answers, so it starts over without its `requestState`.
    assert!(
        client
            .answering([true])
            .call("pay", arguments())
            .await
            .is_error()
    );
    let client = client.answering([true, true]);
    for _ in 0..2 {
        assert_eq!(client.call("pay", arguments()).await.json::<u8>(), 4);
    }
    assert_eq!(journal.lines(), ["reserved", "paid"]);
}

#[tokio::test(start_paused = true)]
async fn with_task_a_repeat_gets_the_same_task() {
    let journal = Journal::default();
    let server = builder().tool(journal.tool(tool("pay").at_most_once().task()));
    let client = server.test_client().await.unwrap();
    let arguments = || keyed("k", "note:paid sleep:100");
    let start = || {
        extended(
            &client,
            "tools/call",
            json!({ "name": "pay", "arguments": arguments() }),
        )
    };
    let id = start().await.unwrap()["taskId"].take();
    assert_eq!(start().await.unwrap()["taskId"], id);
    assert_eq!(
        plain(&client, "pay", arguments()).await["structuredContent"]["task_id"],
        id
    );
    assert_eq!(client.call("pay", arguments()).await.json::<u8>(), 2);
    assert_eq!(
        settled(&client, &json!({ "taskId": id })).await["status"],
        "completed"
    );
    assert_eq!(journal.lines(), ["paid"]);

    let (from_the_key, _) = id.as_str().unwrap().split_once('-').unwrap();
    assert_fails(
        &plain(
            &client,
            "get_task_result",
            json!({ "task_id": from_the_key }),
        )
        .await,
        "NOT_FOUND",
    );
}

#[mcp_domain]
struct Till;

struct Cashier;

impl FromCall for Cashier {
    async fn from_call(ctx: &Ctx) -> Result<Self, ToolError> {
        let on_duty = ctx.caller().claim("shift").map(|_| Self);
        on_duty.ok_or_else(|| ToolError::forbidden("You are off duty."))
    }
}

/// Needs a setting, so that no other test's server needs a store.
#[mcp_tool(domain = Till, at_most_once, requires = "TILL_IS_OPEN")]
fn ring_up_sale(_cashier: &Cashier, cents: u32) -> u32 {
    cents
}

#[tokio::test]
async fn a_parameter_that_cannot_be_built_uses_up_no_key() {
    let server = builder().domains(["till"]).setting("TILL_IS_OPEN", "yes");
    let client = server.test_client().await.unwrap();
    let sale = || json!({ "idempotency_key": "k", "cents": "250" });
    let refused = client
        .as_caller(Caller::user("ada"))
        .call("ring_up_sale", sale())
        .await;
    assert_eq!(refused.error_code(), Some("FORBIDDEN"));
    let on_duty = client.as_caller(Caller::user("ada").with_claim("shift", "early"));
    assert_eq!(
        on_duty.call("ring_up_sale", sale()).await.json::<u32>(),
        250
    );
}

#[tokio::test]
async fn a_function_that_has_run_keeps_its_key_whatever_middleware_then_does() {
    let journal = Journal::default();
    let server = server(&journal).middleware(|call: Call, next: Next| async move {
        let result = next.run().await;
        match call.arguments()["idempotency_key"].as_str() {
            Some("asks") => drop(call.ctx().confirm("Show it?").await),
            _ => call.ctx().require_scope("audit")?,
        }
        result
    });
    let client = server.test_client().await.unwrap().answering([true]);
    let ada = client.as_caller(Caller::user("ada"));
    let auditing = client.as_caller(Caller::user("ada").with_scopes(["audit"]));
    for (key, words, code) in [
        ("succeeds", "note:a", "FORBIDDEN"),
        ("fails", "note:b fail", "FORBIDDEN"),
        ("asks", "note:c", "CANNOT_ASK"),
    ] {
        for client in [&ada, &auditing] {
            let result = client.call("pay", keyed(key, words)).await;
            assert_eq!(result.error_code(), Some(code));
            assert!(result.text().contains("has run"), "{}", result.text());
        }
    }
    assert_eq!(journal.lines(), ["a", "b", "c"]);
}
